"""The agent's memory: the guest's half."""
