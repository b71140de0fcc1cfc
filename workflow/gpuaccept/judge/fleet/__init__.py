"""The checks that only a whole fleet can answer."""
