"""Trace formats that are tables with a header. Each module's `FORMAT` is a `TableFormat`."""
