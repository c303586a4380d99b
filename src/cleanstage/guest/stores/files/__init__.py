"""Files: the guest's half."""
