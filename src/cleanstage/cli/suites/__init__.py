"""The commands that write suites."""
