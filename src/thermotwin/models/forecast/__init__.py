"""Forecasts of temperature: the predictors, and what they all share (intervals, known loads, following a fault)."""
