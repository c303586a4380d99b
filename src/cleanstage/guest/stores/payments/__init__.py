"""The payment service: the guest's half."""
