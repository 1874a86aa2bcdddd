"""From a request to a saved entry: plans, processes and resuming."""
