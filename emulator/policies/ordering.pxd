from emulator.policies.plan cimport Plan

cpdef start_until_blocked(Plan plan, jobs, placer)
