"""Each kind of agent, and the user that it speaks to."""
