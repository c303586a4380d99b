"""Vendors' APIs: the host's half."""
