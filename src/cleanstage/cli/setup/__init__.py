"""The commands that make and check a suite and its machine."""
