"""Says what a set of readings holds, and whether it is good enough for each task."""
