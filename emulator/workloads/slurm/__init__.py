"""Slurm's accounting output: cutting it into records, and reading their values."""
