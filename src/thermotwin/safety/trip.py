"""Why the heat was turned off."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Trip:
    """All of it is text, so it can be stored as JSON and latched again after a restart."""

    kind: str
    channels: tuple[str, ...]
    evidence: str
    advice: str = ""

    def __str__(self) -> str:
        return f"{self.evidence} {self.advice}".rstrip()
