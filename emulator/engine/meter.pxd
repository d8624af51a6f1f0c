cimport cython

from emulator.cluster.ledger cimport Pool
from emulator.engine.world cimport World

cdef class Meter:
    cdef World _world
    cdef double _length
    cdef list _samplers, _closers, _resources, _pools
    cdef public long long slot, _sampled, _size, _submitted_before
    cdef public double slot_start, slot_end, _next_sample, _sized_at, _node_seconds, _delay_seconds
    cdef public bint advanced
    cdef public list _task_samples, _used, _offered, _run_used, _run_offered, _on_offer

    @cython.locals(pool=Pool, index=Py_ssize_t, starting=Py_ssize_t)
    cpdef pass_time(self, double time)
