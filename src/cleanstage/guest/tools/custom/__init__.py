"""A suite's own tools: the `api` that they import, the `server` that runs them, and the guest's `client`."""
