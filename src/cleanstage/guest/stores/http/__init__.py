"""Vendors' APIs: the guest's half."""
