"""Policies, and the pieces that they are made from.

Each subpackage is a family of built-in policies, which its `register` names.
"""

from emulator.cluster.placers import best_fit, emptiest_first, first_fit, spread, topology
from emulator.cluster.tree import Domain, Tree
from emulator.policies.decision import Decision
from emulator.policies.job_view import JobView
from emulator.policies.plan import Plan
from emulator.policies.policy import Policy, PolicyOptions
from emulator.policies.view import View

__all__ = [
    "Decision",
    "Domain",
    "JobView",
    "Plan",
    "Policy",
    "PolicyOptions",
    "Tree",
    "View",
    "best_fit",
    "emptiest_first",
    "first_fit",
    "spread",
    "topology",
]
