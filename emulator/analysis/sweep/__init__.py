"""Running one params file at many points, on this machine or on a Dask cluster."""
