"""A bucket of objects behind an S3 endpoint."""
