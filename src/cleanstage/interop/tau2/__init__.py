"""The retail domain of τ²-bench, by Sierra Research, as a suite."""
