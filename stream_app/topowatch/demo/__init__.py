"""The simulator, a monitor, the review page and metrics in one process."""
