"""Metrics, ablations and robustness."""
