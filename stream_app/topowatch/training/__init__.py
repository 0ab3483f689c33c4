"""The work of `topowatch train`."""
