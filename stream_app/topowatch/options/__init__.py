"""The settings that several commands share. A command's `Settings` derives from any mix of them."""
