"""Training MetaNet's schedulers and selector, and the selector's choice as an environment."""
