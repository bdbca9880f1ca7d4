"""Sound and sensor files, cut into windows."""
