"""What the monitor refuses."""


class StateError(ValueError):
    """Saved state is damaged, belongs to another area, or was written by a newer version."""


class LimitError(ValueError):
    """An area is larger than the monitor supports."""
