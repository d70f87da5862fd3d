"""The thermostat that a log shows: learn it, replay held-out days under it, and forecast with it."""
