cimport cython

from emulator.policies.job_view cimport JobView
from emulator.policies.lane_index cimport LaneIndex

cdef class Ordering:
    cdef dict __dict__
    cdef object __weakref__
    cdef object _key, _lane
    cdef dict _entries
    cdef public dict lanes
    cdef LaneIndex _index

    @cython.locals(entries=list)
    cpdef add(self, JobView job)
    @cython.locals(lane=list, entry=tuple)
    cpdef discard(self, JobView job)
    cdef _note_new_head(self, name)
    cpdef LaneIndex walk(self)
    @cython.locals(job=JobView)
    cpdef first_within(self, list lane, Py_ssize_t position, double now, double limit)
