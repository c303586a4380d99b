"""Python's and Debian's packages, as layers of an image."""
