"""This project's own policy, for elastic and parameter-server jobs."""

POLICIES = {"headway": "policy:Headway"}
