"""The bucket: the guest's half."""
