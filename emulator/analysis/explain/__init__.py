"""Why a job waited, from the recorded state of the cluster and without asking the policy."""
