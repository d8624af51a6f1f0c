"""The world of a run: the life of a job, kinds and services, timers, decisions and the meter."""
