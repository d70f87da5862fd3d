"""The equations of the units and of the factory that they cool."""
