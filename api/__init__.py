"""Continual-learning benchmarks, agents and a leaderboard."""
