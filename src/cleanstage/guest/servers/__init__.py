"""The protocols that stores speak on the container's loopback."""
