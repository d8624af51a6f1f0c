"""The columns of the project's CSV for each kind of job, in a module named as the kind is.

A module has `REQUIRED` and `OPTIONAL` (column names) and `reader(params)`, which returns a function
from a `Row` to that kind's fields of a job spec. Every module is imported for every such trace,
so heavy imports belong inside `reader`. `DEFAULTS`, if it has them, fill in the columns that a
generated job lacks when it is written as a trace.
"""
