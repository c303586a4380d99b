"""The typed client of the guest. Each file mirrors the file of the same name in `guest/ops`."""
