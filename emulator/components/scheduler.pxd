from emulator.hub.message cimport Component
from emulator.policies.view cimport View

cdef class Scheduler(Component):
    cdef public object policy, round
    cdef public View view
    cdef public bint asked
    cdef object _label
    cdef bint _stepping

    cpdef consult(self)
    cpdef answer(self, decision, wall_time=*)
