"""Reading samples from the files that people keep."""
