"""Known methods, one to a file."""
