"""The retrieval index: the guest's half."""
