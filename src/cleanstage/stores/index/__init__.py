"""The retrieval index: the host's half."""
