"""Workload generators, each named as its module is, with `-` for `_`.

A module has `Settings`, which extends `WorkloadParams`, and `generate(settings, params)`, which
returns a `Workload`.
"""
