"""Saves a monitor as small, versioned pieces of plain arrays."""
