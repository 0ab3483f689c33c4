"""The grids that a scenario can name."""
