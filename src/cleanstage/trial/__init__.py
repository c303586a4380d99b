"""A trial's life, and its record."""
