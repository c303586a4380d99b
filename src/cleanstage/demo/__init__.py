"""The demo: how a no-op inherits a pass, and what stops it."""
