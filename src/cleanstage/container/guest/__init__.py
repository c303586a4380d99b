"""The typed client of the guest. The functions that it calls are in `guest/ops`, under the same nouns."""
