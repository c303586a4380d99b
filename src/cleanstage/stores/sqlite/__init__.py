"""SQLite databases: the host's half."""
