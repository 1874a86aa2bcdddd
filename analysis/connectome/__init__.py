"""Statistics of the mushroom body's wiring."""
