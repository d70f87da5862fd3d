"""What a study can change about any task: its parameters, its faults, its start and how it is controlled."""
