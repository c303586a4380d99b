"""What the seeds of all SQL databases share."""
