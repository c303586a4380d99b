"""From what a user asked for to trials under way: a new run, a resumed one, or a replay."""
