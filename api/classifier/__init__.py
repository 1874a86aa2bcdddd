"""`kenyon.Classifier`: an agent that people keep, teach and ask."""
