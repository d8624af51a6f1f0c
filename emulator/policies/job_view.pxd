from emulator.cluster.shape cimport Shape

cdef class JobView:
    cdef object _view
    cdef public object fields, id, order, placement
    cdef public Shape shape

    cpdef present(self, growing)
    cdef _measured(self, name)
