"""All that runs in the container. It uses the standard library alone, and nothing of the host's side."""
