"""A live view of a run. It only reads the run's folder, so the run never waits for it."""
