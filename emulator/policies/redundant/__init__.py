"""Policies that launch redundant jobs in order of arrival, and choose how many tasks each gets."""

POLICIES = {
    "redundancy": "fixed:Redundancy",
    "opportunistic": "opportunistic:Opportunistic",
    "relaunch": "relaunch:Relaunch",
    "learned-redundancy": "learned:LearnedRedundancy",
}
