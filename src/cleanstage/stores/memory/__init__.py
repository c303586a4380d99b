"""The agent's memory: the host's half."""
