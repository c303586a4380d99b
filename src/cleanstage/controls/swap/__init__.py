"""The order swap."""
