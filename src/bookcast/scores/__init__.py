"""Survival and classification scores, and the comparison of models."""
