"""The working folder, and further folders that are tracked."""
