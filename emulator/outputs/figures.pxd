cimport cython

@cython.locals(value=double)
cpdef double _added(double total, values)
