"""Run simulated machines: write their logs, compare controllers, ask what-if."""
