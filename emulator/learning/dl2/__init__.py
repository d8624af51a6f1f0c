"""DL2 (Peng et al., TPDS 2021): its environment, and training the `dl2` policy."""
