cimport cython

from emulator.policies.candidates cimport Candidates
from emulator.policies.indexes cimport Ordering
from emulator.policies.job_view cimport JobView
from emulator.policies.lane_index cimport LaneIndex
from emulator.policies.plan cimport Plan
from emulator.policies.rivals cimport Rivals

cpdef start_until_blocked(Plan plan, jobs, placer)
@cython.locals(walk=LaneIndex, candidates=Candidates)
cdef _fill(Ordering waiting, Plan plan, placer)
@cython.locals(walk=LaneIndex, job=JobView)
cdef tuple _select(Ordering waiting, Plan plan, Rivals rivals)
cdef list _at_risk(LaneIndex walk, dict budget, Rivals rivals)
cdef bint _covers(dict budget, JobView job) except -1
cdef _credit(dict budget, JobView job, sign)
cdef _evict_for(Plan plan, tuple entry, placer, Rivals rivals)
