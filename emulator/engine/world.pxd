cimport cython

from emulator.cluster.ledger cimport Ledger
from emulator.cluster.shape cimport Role
from emulator.engine.census cimport Census
from emulator.engine.changes cimport PendingChanges
from emulator.engine.job cimport Job
from emulator.engine.recorder cimport Recorder
from emulator.engine.timers cimport Timers

cdef class World:
    cdef dict __dict__
    cdef object __weakref__
    cdef public object params, start_delay, restart_delay, nodes, shapes, counters, gauges, network
    cdef public double now
    cdef public Ledger ledger
    cdef public Timers timers
    cdef public PendingChanges changes
    cdef public Recorder records
    cdef public Census census
    cdef public dict streams, jobs, services, kinds
    cdef public long long reported, submitted, outstanding, tasks
    cdef public bint closed, standstill, resized, caller_decides, uniform_speed, watched
    cdef set _touched_nodes
    cdef list _residents, _screens, _on_submitted, _on_moving, _on_ended, _on_residents
    cdef list _after_instant, _record_state
    cdef public list size_limits
    cdef object _most_nodes

    cpdef largest_size(self)
    cpdef why_unfit(self, shape)
    cpdef bint is_over(self)
    @cython.locals(job=Job)
    cpdef submit(self, spec)
    cpdef touch(self, Job job)
    cpdef set_rate(self, Job job, double rate, due=*)
    cpdef set_due(self, Job job, due)
    cpdef install(self, Job job, placement, cause)
    cpdef end(self, Job job, status, reason=*, at=*)
    @cython.locals(job=Job)
    cpdef fire(self, long long below_rank)
    cpdef after_instant(self)
    cdef _tell_neighbours(self)
    cdef _halt(self, Job job)
    @cython.locals(role=Role)
    cdef _set_placement(self, Job job, placement, cause)
    cdef _vacate(self, Job job)
    cdef _note_nodes(self, Job job)
    cdef _record_end(self, Job job, status, finished, reason)
