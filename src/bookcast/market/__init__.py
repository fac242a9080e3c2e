"""Market data: every format is read into one checked `Day`."""
