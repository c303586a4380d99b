"""Looking for a suite's tasks in a corpus."""
