"""The host's half of a store for the tests."""
