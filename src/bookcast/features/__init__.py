"""What was known at a decision time."""
