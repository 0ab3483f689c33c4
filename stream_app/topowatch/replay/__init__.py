"""Runs the monitor over files: sort by area, replay each area, write what was found."""
