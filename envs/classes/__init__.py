"""Streams of labelled samples: scenarios, the stream, and its views."""
