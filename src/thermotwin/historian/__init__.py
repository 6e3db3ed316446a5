"""A machine's history in SQLite."""
