"""What a cluster does for jobs of every kind. Each module's `SERVICE` is a `Service` class."""
