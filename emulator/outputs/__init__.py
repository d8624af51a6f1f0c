"""What a run leaves behind: its figures, and the folder that holds them."""

FORMAT = 1
"""The version of the run folder."""
