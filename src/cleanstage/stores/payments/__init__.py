"""The payment service: the host's half."""
