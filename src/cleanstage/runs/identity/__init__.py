"""What a run was made from, and how that differs between two runs."""
