"""Entries: their schema, ranking, comparison and site."""
