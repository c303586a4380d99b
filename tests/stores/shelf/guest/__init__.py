"""The guest's half of a store for the tests."""
