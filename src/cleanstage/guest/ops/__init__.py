"""What the host can ask of the guest. See `main` for how a function here is called."""
