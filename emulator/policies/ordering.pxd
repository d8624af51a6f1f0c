cimport cython

from emulator.cluster.ledger cimport Pool
from emulator.policies.job_view cimport JobView
from emulator.policies.plan cimport Plan
from emulator.policies.view cimport View

cpdef start_until_blocked(Plan plan, jobs, placer)
