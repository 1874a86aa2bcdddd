"""Streams of scenes, and their Gymnasium views."""
