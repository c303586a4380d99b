"""The base image, and the parts of it that other images borrow."""
