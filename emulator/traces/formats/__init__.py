"""The project's CSV, and public formats of rigid jobs."""
