"""How an agent is taught, tested and scored."""
