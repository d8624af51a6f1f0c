cimport cython

from emulator.engine.job cimport Job

cdef class Timers:
    cdef public list heap
    cdef public Py_ssize_t _serial, _stale

    cpdef set(self, Job job, time)
    cpdef cancel(self, Job job)
    @cython.locals(job=Job, serial=Py_ssize_t)
    cpdef double next_time(self) except? -1
    @cython.locals(job=Job)
    cpdef pop_due(self, double now, long long below_rank)
