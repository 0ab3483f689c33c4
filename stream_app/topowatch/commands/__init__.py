"""One module per command, each with a `Settings` model and a `run` function."""
