"""Element-wise Python, recorded as a graph and turned into machine code."""
