"""The mailbox: the host's half."""
