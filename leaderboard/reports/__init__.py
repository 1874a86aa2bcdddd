"""Entries as tables and figures."""
