"""Prometheus metrics: scraped from a running process, or written by replay for backfilling."""
