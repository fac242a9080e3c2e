"""Heads turn an encoder's vector into a distribution: of the time to a fill, or of a price move's class."""
