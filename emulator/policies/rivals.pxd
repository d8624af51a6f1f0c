from emulator.policies.lane_index cimport LaneIndex

cdef class Rivals:
    cdef object _entries
    cdef public list seen

    cpdef behind(self, tuple head, Py_ssize_t position)

cdef tuple _top(list lane, Py_ssize_t position, slope, now)
cpdef next_in_turn(LaneIndex walk, among, list rivals)
