cimport cython

cpdef lowest(members)

cdef class Column:
    cdef object _items, _measure, _measured, _greatest
    cdef list _slices

    cpdef above(self, amount)
    cpdef tuple least(self, among)
    @cython.locals(by_number=dict, position=object)
    cdef _measure_new_items(self)
    @cython.locals(slices=list, digit=Py_ssize_t)
    cdef _enter(self, members, number)

cdef class Groups:
    cdef object _items, _label, _labelled
    cdef dict _members

    cpdef of(self, label)
