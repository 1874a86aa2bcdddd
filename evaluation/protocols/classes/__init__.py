"""The protocol for streams of labelled samples."""
