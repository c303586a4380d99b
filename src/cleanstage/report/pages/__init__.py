"""What each kind of result says, in no format."""
