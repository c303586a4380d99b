"""Mistakes in a suite that loads."""
