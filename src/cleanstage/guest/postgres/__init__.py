"""PostgreSQL in the container: its server, a small client, and how its values and schema read."""
