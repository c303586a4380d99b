"""The mailbox: the guest's half."""
