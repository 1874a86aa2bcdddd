"""Making entries."""
