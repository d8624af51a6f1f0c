cimport cython

from emulator.engine.job cimport Job

cdef class News:
    cdef object _ledger, _hidden_on
    cdef public object traits
    cdef public frozenset triggers
    cdef public bint oracle, fills_estimates, only_when_waiting, fixed_sizes, observes
    cdef public bint revealed_truth, head_of_line, blocked, due
    cdef public dict arrived, changed, moved
    cdef public list finished, finished_at
    cdef public set nodes

    cpdef trigger(self, event)
    cpdef job_finished(self, Job job, time)
    cpdef dict round(self, number)
    cdef dict _describe(self, Job job)
    @cython.locals(job=Job)
    cdef list _updates(self)

cdef dict _measurements(Job job)
