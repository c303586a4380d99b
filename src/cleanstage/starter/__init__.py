"""A first suite, for `cleanstage init`."""
