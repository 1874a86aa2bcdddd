"""Methods that keep statistics and need no gradient."""
