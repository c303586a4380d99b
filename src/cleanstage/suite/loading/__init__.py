"""From a suite's files to its models."""
