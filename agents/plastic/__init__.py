"""Meta-learned plastic networks."""
