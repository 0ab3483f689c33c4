"""Grids, loads, events and meter faults on power-grid-model."""
