"""The gateway, which alone holds the keys, and the providers behind it."""
