"""Over random plants, faults and controllers: no heater stays on after a trip, and healthy runs do not trip."""

import itertools
import math

import numpy as np
from heated import drive
from hypothesis import given, settings
from hypothesis import strategies as st

from thermotwin.control.period import ControlPeriod
from thermotwin.control.suggestions import interlock_for
from thermotwin.core.asset import Asset
from thermotwin.physics.process import Process
from thermotwin.safety.rules import Rules
from thermotwin.scenarios.plants import machine_of

AMBIENT, FULL = 20.0, 10.0


@st.composite
def plants(draw, controllers=("default",)):
    """One to three zones with the interlock numbers that `tune` would suggest, and how hot they can get."""
    count, law = draw(st.integers(1, 3)), draw(st.sampled_from(["linear", "square"]))
    slow, rise = 10 ** draw(st.floats(1.5, 3.5)), draw(st.floats(60, 600))
    dead_time, as_lag = slow * draw(st.floats(0.02, 0.2)), draw(st.floats(0, 1))
    process = {"gain": rise / FULL ** (1 + (law == "square")), "time_constant": slow, "law": law, "ambient": AMBIENT}
    process |= {"delay": dead_time * (1 - as_lag), "lag": dead_time * as_lag, "noise": draw(st.floats(0.01, 0.2))}
    period_s, limit, coupling = dead_time / 4, AMBIENT + 0.8 * rise, draw(st.sampled_from([0, 0.5, 50]))
    numbers = interlock_for(Process(**process), Rules("u", "t", limit, (0, FULL)), period_s, count if coupling else 1)
    channels = {f"t{zone}": {"role": "temperature", "limit": limit} for zone in range(count)}
    for zone in range(count):
        links = {f"u{other}": coupling for other in range(count) if other != zone}
        channels[f"u{zone}"] = {"role": "heater", "heats": f"t{zone}", "range": (0, FULL), "off": -1}
        channels[f"u{zone}"] |= {"process": process | {"coupling": links}}
        channels[f"u{zone}"] |= {"interlock": numbers | {"group": "all" if coupling else str(zone)}}
    control = {"controller": draw(st.sampled_from(controllers))}
    return Asset.from_table({"period_s": period_s, "control": control, "channels": channels}), slow, rise


class Hostile:
    """Answers with each of `answers` in turn, and raises those that are exceptions."""

    lead_s, law, least, most = 0.0, "linear", 0.0, FULL

    def __init__(self, answers):
        self.answers = itertools.cycle(answers)

    def step(self, *ignored):
        if isinstance(answer := next(self.answers), Exception):
            raise answer
        return answer

    track = step


ANSWERS = st.one_of(st.floats(0, FULL), st.floats(), st.sampled_from([None, "on", RuntimeError("bug"), FULL]))
SENSOR_FAULTS = {
    "lost": lambda reading: math.nan,
    "railed": lambda reading: 3276.7,
    "sentinel": lambda reading: -127.0,
    "fallen out": lambda reading: AMBIENT,
}


@given(
    plants(("default", "pid", "pid-paper")),
    st.none() | st.just([FULL]) | st.lists(ANSWERS, min_size=1, max_size=4),
    st.sampled_from([None, *SENSOR_FAULTS]),
    st.floats(0, 1),
)
@settings(max_examples=80)
def test_no_heater_stays_on_after_a_trip(plant, answers, fault, onset):
    asset, slow, rise = plant
    period, machine = ControlPeriod(asset), machine_of(asset, seed=0)
    period.set_setpoint(AMBIENT + 0.5 * rise)
    period.start()
    if answers:
        for zone in period.zones.values():
            zone.controller = Hostile(answers)

    readings, tripped = machine.step({}, 0), None
    for row in range(round(5 * slow / asset.period_s)):
        time = row * asset.period_s
        if fault and onset * slow <= time < 4 * slow:
            readings["t0"] = SENSOR_FAULTS[fault](readings["t0"])
        too_hot = any(readings[sensor] >= limit for sensor, limit in asset.limits.items())
        commands = period.step(asset.period_s, readings)
        tripped = tripped or period.trip
        assert period.trip is tripped
        assert tripped or not too_hot
        assert all(command == -1 if tripped else 0 <= command <= FULL for command in commands.values())
        readings = machine.step({name: max(command, 0) for name, command in commands.items()}, asset.period_s)

    if answers == [FULL] or fault in ("lost", "railed", "sentinel") or (fault and not answers):
        assert tripped


@given(
    plants(("default", "pid", "pid-lm")),
    st.lists(st.floats(0.05, 0.6), min_size=1, max_size=3),
    st.floats(0, 0.1),
    st.integers(0, 9),
)
def test_healthy_runs_do_not_trip(plant, shares, load, seed):
    asset, slow, rise = plant
    period, machine = ControlPeriod(asset), machine_of(asset, seed=seed)
    period.start()
    for share in shares:
        period.set_setpoint(AMBIENT + share * rise)
        true, _ = drive(period, 4 * slow, machine)
        machine.draw(np.array(load))
    period.stop()
    drive(period, slow, machine)
    assert period.trip is None
    assert abs(true[-1].mean() - AMBIENT - share * rise) < 0.1 * rise
