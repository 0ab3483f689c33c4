"""Finds which switches are closed, and when they move."""
