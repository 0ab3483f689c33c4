"""Keeps what faulty meters and a faulty supply send away from the topology."""
