"""A user's own image or Dockerfile."""
