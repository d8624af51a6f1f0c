cimport cython

from emulator.cluster.ledger cimport Ledger, Pool
from emulator.support.bit_sets cimport Column, Groups

cdef class ShapeIndex:
    cdef object _shapes
    cdef dict _columns
    cdef Groups _surveyed, _filters, _families

    cpdef Column column(self, measure)
    cpdef within(self, among, budget)
    @cython.locals(pool=Pool)
    cpdef within_spare(self, among, Ledger ledger)
