cdef str _extras(values, columns)
