cimport cython

from emulator.cluster.ledger cimport Ledger, Pool
from emulator.cluster.shape cimport Role, Shape

@cython.locals(pool=Pool, level=Py_ssize_t)
cpdef best_fit(Ledger ledger, Shape shape, Role role, count)
@cython.locals(pool=Pool, role=Role)
cpdef find_placement(Ledger ledger, Shape shape, placer=*, counts=*)
