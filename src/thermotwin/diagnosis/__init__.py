"""Evidence, verdicts and the Monitor."""
