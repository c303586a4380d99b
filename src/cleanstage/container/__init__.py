"""A container's life, the janitor, and the client of the guest. Only this package speaks to the engine."""
