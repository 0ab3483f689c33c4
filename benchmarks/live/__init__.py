"""Measures `topowatch worker` on a real broker."""
