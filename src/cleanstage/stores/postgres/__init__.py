"""PostgreSQL: the host's half."""
