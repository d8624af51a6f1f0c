cimport cython

from emulator.engine.job cimport Job
from emulator.cluster.ledger cimport Ledger, Pool
from emulator.engine.changes cimport News
from emulator.engine.records cimport Records
from emulator.cluster.shape cimport Role, Shape
from emulator.engine.timers cimport Timers

cdef class World:
    cdef dict __dict__
    cdef object __weakref__
    cdef public object params, start_delay, restart_delay, nodes, shapes, counters
    cdef public double now
    cdef public Ledger ledger
    cdef public Timers timers
    cdef public News news
    cdef public Records records
    cdef public dict streams, jobs, services, kinds
    cdef public long long reported, unaccounted, submitted, visible, waiting
    cdef public long long placed, advancing, delayed, tasks
    cdef public bint uniform_speed, watched
    cdef set _touched_nodes
    cdef list _residents, _rules_out, _on_submitted, _on_moving, _on_ended, _on_residents
    cdef list _on_settle

    cpdef touch(self, Job job)
    cpdef set_rate(self, Job job, double rate, due=*)
    @cython.locals(role=Role, pool=Pool, count=Py_ssize_t)
    cpdef release(self, Job job, Py_ssize_t index, cause, due)
    cpdef finish(self, Job job, at=*)
    cpdef reveal(self, Job job, bint in_turn=*)
    @cython.locals(job=Job)
    cpdef submit(self, spec)
    @cython.locals(job=Job)
    cpdef fire(self, below_rank)
    cpdef install(self, Job job, placement, cause)
    cpdef settle(self)
    cdef _halt(self, Job job)
    @cython.locals(role=Role, started=Py_ssize_t)
    cdef _rehouse(self, Job job, placement, cause)
    cdef _vacate(self, Job job)
    cdef _account(self, Job job, status, finished, reason)
