"""Learning how many redundant tasks to launch, after Aktas and Soljanin (arXiv:1906.05345)."""
