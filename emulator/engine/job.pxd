from emulator.cluster.shape cimport Shape

cdef class Job:
    cdef public object spec, kind, work, id, placement, started, placed_at, state, hold
    cdef public Shape shape
    cdef public Py_ssize_t order, tasks, restarts, timer
    cdef public double submitted, gpus, cpus, rate, since, done, wait, stall_time, run_time
    cdef public double gpu_seconds, stalled_gpu_seconds, cpu_seconds

    cpdef accrue(self, double now)
