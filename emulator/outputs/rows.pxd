cimport cython

cpdef str _job_cells(job)
cpdef str _extras(values, columns)
cpdef str _cell(value)
cpdef str _text(text)
@cython.locals(whole=cython.longlong)
cpdef str _decimal(number)
@cython.locals(whole=cython.longlong)
cpdef str _short(number)
cpdef long long _whole(double number)
