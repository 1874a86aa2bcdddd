"""Agents built on the fly's mushroom body."""
