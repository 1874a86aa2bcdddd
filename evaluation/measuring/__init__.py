"""What the evaluator measures of an agent, beside its score."""
