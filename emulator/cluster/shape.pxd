cdef class Role:
    cdef public object name, demand, requested, min, max, per_node, gpu, cpu, gpu_share
    cdef public tuple needs

cdef class Shape:
    cdef public object id, description, constraints, gpus
    cdef public object sole_amount
    cdef public str sole_resource
    cdef public dict roles, totals
    cdef public bint exclusive, shares_gpus, plain
    cdef public Role sole_role
