"""From a world to its image."""
