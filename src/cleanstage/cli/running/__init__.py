"""The commands that play trials."""
