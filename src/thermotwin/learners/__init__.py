"""Regressors, stacking, search and selection on plain arrays."""
