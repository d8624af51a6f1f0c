cdef class Role:
    cdef public object name, demand, requested, min, max, per_node, gpu, cpu, gpu_share, gpu_need
    cdef public tuple needs

cdef class Shape:
    cdef public object id, description, constraints, gpus
    cdef public object sole_amount
    cdef public str sole_resource
    cdef public dict roles, totals, node_demand, node_needs
    cdef public tuple alternatives
    cdef public bint exclusive, shares_gpus, plain
    cdef public Role sole_role
