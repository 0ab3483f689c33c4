"""Reads utilities' readings and records as they are saved, and writes output files."""
