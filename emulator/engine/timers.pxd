cimport cython

from emulator.engine.job cimport Job

cdef class Timers:
    cdef public list heap
    cdef Py_ssize_t _serial, _stale

    cpdef set(self, Job job, time)
    cpdef cancel(self, Job job)
    @cython.locals(job=Job, serial=Py_ssize_t)
    cpdef next_time(self)
