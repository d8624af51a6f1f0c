from emulator.engine.job cimport Job

cdef class Records:
    cdef public list jobs, allocations, cluster, log, journal

    cpdef add_job(self, Job job, status, finished, reason, extras)
