"""The emulated cluster: nodes, the allocation ledger, and the jobs that live on them."""
