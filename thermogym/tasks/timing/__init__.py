"""When episodes take place."""
