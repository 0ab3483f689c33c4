"""Case folders: readings and records, with the truth about them."""
