"""The protocol for scene detection."""
