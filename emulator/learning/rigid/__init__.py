"""Choosing which rigid job starts next, as an environment and as a policy."""
