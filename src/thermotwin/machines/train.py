"""A train's duty cycle: the power that passes through one traction converter."""

import random
from collections.abc import Iterator

RATED_KW = 1400.0


def duty_cycle(chance: random.Random) -> Iterator[tuple[float, float]]:
    """Endless (seconds, kW) stages, from station to station. Regenerative braking loads the converter too."""
    between = chance.uniform
    while True:
        yield between(45, 150), 0.0  # at the platform
        yield between(80, 180), between(0.8, 1.0) * RATED_KW  # accelerating
        for _ in range(chance.randint(2, 6)):
            yield between(50, 160), between(0.3, 0.85) * RATED_KW  # holding line speed, up and down gradients
        yield between(15, 60), 0.0  # coasting
        yield between(50, 110), between(0.55, 0.9) * RATED_KW  # braking
