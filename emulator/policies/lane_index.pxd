cimport cython

from emulator.policies.shape_index cimport ShapeIndex

cdef class Block:
    cdef list heads
    cdef object lanes

cdef class Heads:
    cdef list _blocks, _bounds

    @cython.locals(block=Block)
    cdef add(self, tuple head)
    @cython.locals(block=Block)
    cdef remove(self, tuple head)
    @cython.locals(block=Block, head=tuple)
    cdef tuple first(self, lanes)
    @cython.locals(block=Block)
    cdef _split(self, Py_ssize_t index)
    @cython.locals(block=Block, following=Block)
    cdef _join(self, Py_ssize_t index)

cdef class LaneIndex:
    cdef object _lanes
    cdef dict _numbers, _head_of, _columns, _groups
    cdef list _names, _examples, _shapes
    cdef public ShapeIndex shapes
    cdef public object all
    cdef public set changed
    cdef Heads _heads
    cdef tuple _reached

    cpdef bint is_sparse(self)
    cpdef rewind(self)
    cpdef tuple first(self, among)
    cpdef step(self, number, tuple past)
    cpdef tuple peek(self, among)
    cpdef next(self, among)
    cdef _number(self, name, job)
    cdef _stand_at(self, number, tuple entry)
