"""Rule-based controllers, and the search that tunes them."""
