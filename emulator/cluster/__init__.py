"""The emulated machines: nodes, what jobs ask of them, the ledger of what is free, and placers."""
