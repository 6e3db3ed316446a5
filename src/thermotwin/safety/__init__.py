"""Heater interlocks, in plain Python and with no learnt model."""
