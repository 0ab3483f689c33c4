"""Measures the monitor on a user's own readings, which have no truth."""
