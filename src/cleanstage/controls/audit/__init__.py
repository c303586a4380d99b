"""The audit of a suite's checks."""
