"""Finds the meters that were reconnected: a screen, a change-point test and named checks."""
