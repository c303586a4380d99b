"""Processes, commands and limits in the container."""
