"""Scoring one message at a time, on an exported model."""
