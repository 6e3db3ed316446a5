"""Closed-loop simulation: what-if, and comparing controllers."""
