"""What every HTML report shares."""
