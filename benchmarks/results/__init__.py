"""Results against published ones, and other long runs: `make bench ARGS=results.NAME`."""
