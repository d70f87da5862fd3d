"""Many plants under one grid signal: the environments, and their controllers."""
