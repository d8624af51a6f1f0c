cdef class Component:
    cdef public object alarm, handlers
