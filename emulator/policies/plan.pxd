cimport cython

from emulator.cluster.ledger cimport Ledger, Pool
from emulator.policies.job_view cimport JobView

cdef class Plan:
    cdef public Ledger ledger
    cdef public dict booked, switched
    cdef tuple _failed
    cdef dict _first_shares, _extras, _ending
    cdef object _resize

    cpdef placement(self, JobView job)
    @cython.locals(pool=Pool)
    cpdef may_fit(self, JobView job)
    cpdef put(self, JobView job, placement)
    @cython.locals(job=JobView)
    cpdef decision(self, wake_at=*)
    cdef _give(self, JobView job, held)
