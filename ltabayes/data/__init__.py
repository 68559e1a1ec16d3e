"""From survey files to a `Panel`."""
