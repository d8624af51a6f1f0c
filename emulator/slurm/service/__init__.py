"""What a Slurm site does to its jobs and nodes under any scheduler."""
