"""The agent interface, the registry and the two papers' agents."""
