from emulator.engine.job cimport Job

cdef class RedundantJob(Job):
    cdef public object task_cpus, saved
    cdef public list states
    cdef public Py_ssize_t missing, launched
    cdef public double launched_at, relaunch_after, cancelled
