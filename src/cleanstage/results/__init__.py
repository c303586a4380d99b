"""What runs come to: summaries, comparisons and the gate."""
