cimport cython

from emulator.engine.job cimport Job
from emulator.engine.subscription cimport Subscription

cdef class PendingChanges:
    cdef object _ledger, _options, _hidden_on
    cdef public object annotators
    cdef public Subscription subscription
    cdef public bint revealed_truth, blocked, due
    cdef public dict arrived, changed, moved, stopped
    cdef public list finished, finished_at
    cdef public set nodes, reshaped

    cpdef trigger(self, event)
    cpdef job_ended(self, Job job, time, status)
    @cython.locals(schedule=dict)
    cpdef dict round(self, number)
    cdef dict _describe(self, Job job)
    @cython.locals(job=Job)
    cdef list _updates(self)

cdef _measure(Job job, dict into)
