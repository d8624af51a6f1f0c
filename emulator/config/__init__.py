"""The params schema, and loading a params file."""
