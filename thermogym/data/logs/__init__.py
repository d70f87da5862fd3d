"""Read a logger's file into checked columns in default units."""
