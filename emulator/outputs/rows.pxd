cimport cython

cpdef str _entry(Py_ssize_t node, role, Py_ssize_t count)
cpdef str _job_cells(job)
cpdef str _extras(values, columns)
cpdef str _cell(value)
@cython.locals(text=str)
cpdef str _text(value)
@cython.locals(whole=cython.longlong)
cpdef str _decimal(number)
@cython.locals(whole=cython.longlong)
cpdef str _short(number)
@cython.locals(whole=cython.longlong)
cpdef long long _whole(double number)
