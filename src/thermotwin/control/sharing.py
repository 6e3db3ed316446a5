"""Load sharing, so that coupled zones do not fight over their sensors' offsets.

Between tightly coupled zones, 0.1 °C takes a large part of a heater's power. So, as between generators in parallel,
a zone that works harder than its group lowers its set point a little, and one that works less raises it.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from thermotwin.core.heating import ProcessSettings

TOLERANCE_C = 0.2  # the largest trim
LOOSE = 5.0  # zones whose couplings add up to less gain too little from it
FULL_TRIM_AT = 0.08  # this much more of its full heat than the group gives
SMOOTHING_LEADS = 8.0  # it must be slower than the zones' own loops
LEAST_SMOOTHING_S = 60.0


def may_fight(process: ProcessSettings | None) -> bool:
    """Unless its coupling is known to be loose."""
    return not (process and process.coupling and sum(process.coupling.values()) < LOOSE)


class Sharing:
    def __init__(self) -> None:
        self._excess: dict[str, float] = {}

    def trim(self, heater: str) -> float:
        """What to add to a zone's set point, as a share of the tolerance."""
        return -min(max(self._excess.get(heater, 0.0) / FULL_TRIM_AT, -1.0), 1.0)

    def note(self, dt_s: float, lead_s: float, efforts: Mapping[str, tuple[Hashable, float]]) -> None:
        """Each controlled zone's team, and the share of its full heat that it gives."""
        teams = defaultdict(list)
        for team, effort in efforts.values():
            teams[team].append(effort)
        weight = min(dt_s / max(SMOOTHING_LEADS * lead_s, LEAST_SMOOTHING_S), 0.1)
        means = {team: sum(members) / len(members) for team, members in teams.items()}
        self._excess = {
            heater: (1 - weight) * self._excess.get(heater, 0.0) + weight * (effort - means[team])
            for heater, (team, effort) in efforts.items()
        }
