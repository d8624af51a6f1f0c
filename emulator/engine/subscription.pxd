cdef class Subscription:
    cdef public object hello
    cdef public frozenset triggers, places
    cdef public bint oracle, fill_estimates, only_when_waiting, head_of_line, observe, fixed_sizes
    cdef public bint resizes, when_idle
