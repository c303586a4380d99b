"""The check `python`, and the process that it runs in."""
