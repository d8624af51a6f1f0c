# Compiled from primitives.pyx, which gives its own types.
