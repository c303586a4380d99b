"""One task under audit, and what is learnt of it."""
