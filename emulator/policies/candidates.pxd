from emulator.policies.job_view cimport JobView
from emulator.policies.plan cimport Plan
from emulator.policies.shape_index cimport ShapeIndex

cdef class Candidates:
    cdef ShapeIndex _shapes
    cdef Plan _plan
    cdef object _placer
    cdef public object lanes
    cdef bint _surveyed

    cpdef place(self, JobView job)
    cpdef note_start(self)
    cpdef note_failure(self, JobView job)
    cpdef survey(self)
