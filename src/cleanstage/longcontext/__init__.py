"""Needles in long contexts, and overlap between tasks and a corpus."""
