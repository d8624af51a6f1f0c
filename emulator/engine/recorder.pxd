from emulator.engine.job cimport Job

cdef class Recorder:
    cdef public list jobs, allocations, cluster, log, journal

    cpdef add_job(self, Job job, status, finished, reason, extras)
    cpdef add_allocation(self, time, Job job, cause)
    cpdef add_decision(self, time, number, allocate, extras)
