from emulator.engine.world cimport World

cdef class Rounds:
    cdef World _world
    cdef public object number, answer, last_refusal
    cdef public long long refused
    cdef public bint asked, owed, forced, all_arrived
    cdef public double answer_at, not_before, wake_at, again_at, wall_time

    cpdef ask(self, bint more_to_come)
    cpdef conclude(self, decision, reasons)
