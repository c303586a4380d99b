"""PostgreSQL: the guest's half."""
