"""Thermal models and their identification."""
