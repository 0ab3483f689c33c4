"""The stored format of a monitor: its schema, its migrations, and its pieces."""
