cimport cython

from emulator.cluster.shape cimport Role, Shape

cdef class Pool:
    cdef public list capacity, free
    cdef public bytearray up, _levels, _open
    # Python's integers, since a resource with no limit counts beyond 64 bits.
    cdef public object used, held, total, spare
    cdef public Py_ssize_t top

    @cython.locals(twin=Pool)
    cpdef copy(self)
    cpdef add(self, Py_ssize_t node, amount)
    @cython.locals(node=Py_ssize_t, fits=bint)
    cpdef add_each(self, placement, amount)

cdef class Ledger:
    cdef dict __dict__
    cdef object __weakref__
    cdef public list nodes
    cdef public tuple resources
    cdef public bytearray up, _counted
    cdef public dict pools, devices, widest_gaps, held, taken_whole, _unreserved
    cdef public object mixed, _tree
    cdef public Py_ssize_t size

    @cython.locals(pool=Pool)
    cpdef take(self, job, Shape shape, placement, shares=*)
    @cython.locals(pool=Pool)
    cpdef give(self, job, Shape shape, placement)
    @cython.locals(pool=Pool)
    cpdef room(self, node, Shape shape, Role role)
    @cython.locals(devices=dict, users=dict)
    cdef _note_gaps(self, node)
