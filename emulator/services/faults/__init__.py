"""Node failures, drains, slow nodes and job crashes."""
