cimport cython

from emulator.engine.job cimport Job
from emulator.cluster.ledger cimport Ledger
from emulator.cluster.shape cimport Role, Shape
from emulator.engine.world cimport World

cpdef list apply_decision(World world, decision)
cdef list _end_and_allocate(World world, decision)
@cython.locals(job=Job, moved=bint)
cdef list _allocate(World world, allocate, ending=*)
@cython.locals(job=Job)
cdef list _apply(World world, list moves, list configured, ending)
@cython.locals(node=Py_ssize_t, limits=Role)
cdef _refusal_reason(Ledger ledger, Shape shape, placement)
@cython.locals(job=Job)
cdef list _book(Ledger ledger, list moves)
