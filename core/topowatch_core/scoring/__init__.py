"""Compares what the monitor found with the truth."""
