"""From raw draws to aligned fits, and from fits to a verdict."""
