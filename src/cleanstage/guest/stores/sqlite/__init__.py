"""SQLite databases: the guest's half."""
