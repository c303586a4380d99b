"""The commands that test a suite."""
