"""Weather, from a file or from a built-in climate, and the sun."""
