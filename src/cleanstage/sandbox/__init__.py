"""Docker: the base image, the bake, the container and its stream."""
