"""The state machines of a run. They share nothing, and know nothing of threads or sockets."""
