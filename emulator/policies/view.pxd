cimport cython

from emulator.cluster.ledger cimport Ledger
from emulator.policies.indexes cimport Ordering
from emulator.policies.job_view cimport JobView
from emulator.policies.plan cimport Plan

cdef class View:
    cdef dict __dict__
    cdef object __weakref__
    cdef public object now, slot, start_delay, max_nodes, finished_at, stopped, refusals
    cdef public Ledger ledger
    cdef public list arrived, finished, updated, _newcomers
    cdef public dict _jobs
    cdef public object _proposed, _refused
    cdef bint _jobs_sorted
    cdef object _waiting, _last_order, _tenant_use
    cdef Ordering _strays
    cdef dict _shapes, _orderings
    cdef list _node_descriptions
    cdef Plan _plan

    cpdef propose(self, allocate)
    @cython.locals(job=JobView)
    cpdef planned(self, allocate)
    @cython.locals(job=JobView)
    cpdef advance(self, now, schedule)
    @cython.locals(job=JobView)
    cdef _commit(self, finished)
    cdef JobView _admit(self, fields)
    @cython.locals(job=JobView)
    cdef JobView _update(self, fields)
    cdef _move(self, JobView job, placement)
    cdef _set_placement(self, JobView job, placement)
    @cython.locals(ordering=Ordering)
    cdef _reorder(self, JobView job, bint active)
