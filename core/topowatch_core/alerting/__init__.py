"""Turns findings, and differences between the estimate and the records, into alerts."""
