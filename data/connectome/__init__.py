"""The hemibrain's tables."""
