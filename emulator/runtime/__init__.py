"""Putting the parts together: preparing a run, then launching, stepping or attaching to it."""
