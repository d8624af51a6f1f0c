"""Trace formats. A module has a `FORMAT`, or several as `FORMATS`.

Each is a `TableFormat`, which is told by the names in its header, or a `FileFormat`.
"""
