"""The file format: its models, and loading with errors that name the line."""
