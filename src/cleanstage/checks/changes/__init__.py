"""The checks that read the diff."""
