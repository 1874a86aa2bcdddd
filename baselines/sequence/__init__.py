"""Memories for scene detection."""
