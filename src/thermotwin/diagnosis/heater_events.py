"""From the heaters that are believed open to events, whichever detector believes it."""

from collections.abc import Callable, Sequence

from thermotwin.core.event import Event, Ledger
from thermotwin.core.names import listed

KIND = "heater_open"
ADVICE = "With the power off, check the fuse, the relay, the wiring and the element's resistance."


class Announcer:
    """Heaters that open together are one event. It ends when one is reconnected, and the rest get a new one."""

    def __init__(self, names: Sequence[str], ledger: Ledger) -> None:
        self.names, self.ledger = list(names), ledger
        self.groups: list[frozenset[int]] = []

    def tell(self, time: float, opened: frozenset[int], evidence: Callable[[list[int]], str]) -> None:
        for group in [group for group in self.groups if not group <= opened]:
            self.withdraw(group, time)
        if new := opened.difference(*self.groups):
            names = tuple(self.names[heater] for heater in sorted(new))
            text = f"{listed(names)} {'gives' if len(new) == 1 else 'give'} no heat. {evidence(sorted(new))}"
            self.ledger.raise_((KIND, new), Event(time, "equipment", KIND, names, text, ADVICE))
            self.groups.append(new)

    def withdraw(self, group: frozenset[int], time: float) -> None:
        if group in self.groups:
            self.groups.remove(group)
            self.ledger.end((KIND, group), time)
