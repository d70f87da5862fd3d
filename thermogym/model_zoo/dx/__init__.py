"""The direct-expansion unit: its data, its fits and its study."""
