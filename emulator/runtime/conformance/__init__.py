"""Checking that a scheduler copes with what a cluster can do to it."""
