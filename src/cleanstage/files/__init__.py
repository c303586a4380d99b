"""A user's files: text, YAML, JSON records and tables, their digests, and what must stay private."""
