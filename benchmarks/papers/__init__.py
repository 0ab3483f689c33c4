"""Regenerates the two papers' tables on the simulator."""
