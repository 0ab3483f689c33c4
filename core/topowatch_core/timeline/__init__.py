"""Turns readings in any order into intervals that are ready to judge."""
