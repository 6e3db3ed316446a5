"""Measure how far the methods can be trusted on your own logs."""
