"""Charts of a job kind's own, or of a service's.

Each module has a `TITLE`, and `charts(runs)`, which gives none for runs that lack its records.
"""
