"""The operations that the commands and Python programs call."""
