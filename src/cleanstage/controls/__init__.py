"""Tests of the tests: the audit and the order swap."""
