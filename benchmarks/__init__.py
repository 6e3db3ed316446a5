"""Timings (`python -m benchmarks`), and the docs' longer experiments (`python -m benchmarks.NAME`)."""
