"""Redundant jobs, after Aktas and Soljanin (arXiv:1906.05345): any k of n tasks finish a job."""

from emulator.jobs.redundant.kind import Redundant

KIND = Redundant
