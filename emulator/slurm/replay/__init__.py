"""From the rows of `sacct` to the jobs as Slurm's controller was given them."""
