"""Post or cross, markouts and trading costs."""
