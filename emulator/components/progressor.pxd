cimport cython

from emulator.engine.meter cimport Meter
from emulator.engine.world cimport World
from emulator.components.rounds cimport Rounds
from emulator.hub.message cimport Component

cdef class Progressor(Component):
    cdef World _world
    cdef public Meter _meter
    cdef public Rounds _rounds
    cdef double _until, _next_batch
    cdef bint _may_be_live, _live, _ended, _awaits_arrivals, _open
    cdef object _stall, _pace, _commands
    cdef public bint _started, _open_instant
    cdef public double _next_arrival, _following
    cdef public long long _steps
    cdef public object _grant, _arrivals, _intake
    cdef public list _batches, _outbox

    cdef list _run(self)
    @cython.locals(now=double)
    cdef list _begin_instant(self, double horizon)
    cdef bint _admit(self)
    cdef _note_next_arrival(self)
    cdef _apply(self, decision)
    cdef list _send(self, message)
