"""What a trial is held to beyond its task's own checks."""
