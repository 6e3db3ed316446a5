"""Simulated machines and injected faults."""
