"""Meta-learned plastic networks."""

from kenyon.agents.plastic.layer import PlasticLayer

__all__ = ["PlasticLayer"]
