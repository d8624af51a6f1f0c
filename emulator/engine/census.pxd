from emulator.engine.job cimport Job

cdef class Census:
    cdef public list counts
    cdef public long long visible

    cpdef enter(self, Job job, state)
    cpdef set_hold(self, Job job, hold)
    cdef _count(self, Job job, Py_ssize_t change)
