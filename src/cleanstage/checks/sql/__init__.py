"""The check `sql`."""
