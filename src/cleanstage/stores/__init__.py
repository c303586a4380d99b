"""The host's side of each store: seed it, plant a canary in it, damage a record."""
