import numpy as np
import polars as pl
import pytest

from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.models.suggest import suggest_roles

ROWS = 1200


def steps(seed):
    return np.random.default_rng(seed).uniform(0, 100, ROWS // 40).repeat(40)


def heated(power):
    return 20 + np.convolve(power, 0.01 * 0.98 ** np.arange(400))[:ROWS]


def log_of(columns):
    return Log.from_frame(pl.DataFrame({"time": np.arange(ROWS), **columns}))


def test_what_is_no_sensor_is_left_out_with_its_reason():
    t1 = heated(steps(0))
    roles = suggest_roles(log_of({
        "n": np.arange(ROWS), "T1 avg": t1, "T1 max": t1 + steps(5) / 100, "T2": heated(steps(1)), "T3": t1, "T4": 25.0,
        "Temp setpoint": steps(2), "Ambient (°C)": steps(3) / 10, "Power (W)": steps(0), "Pressure": steps(4),
        "anomaly": steps(6) > 90, "mode": ["a", "b"] * (ROWS // 2),
        "Torque": (steps(7) - 10 + np.arange(ROWS) % 9).round() % 4096,
    }))  # fmt: skip
    assert roles.temperatures == ("T1 avg", "T2")
    assert (roles.inputs, roles.watched) == (("Ambient (°C)", "Power (W)"), ("Pressure",))
    reasons = {
        "n": "counter", "T1 max": "statistic", "T3": "duplicate of T1", "T4": "constant", "Temp setpoint": "set point",
        "anomaly": "label", "mode": "status", "Torque": "wraps",
    }  # fmt: skip
    assert [name for name, word in reasons.items() if word not in roles.reasons[name]] == []


def test_heaters_and_their_bus_current():
    u1, u2 = steps(0), np.full(ROWS, 50)
    roles = suggest_roles(log_of({"t1": heated(u1), "t2": heated(u2), "u1": u1, "u2": u2, "bus_a": u1 + u2}))
    assert (roles.heaters, roles.current, roles.inputs) == ({"u1": "t1", "u2": "t2"}, "bus_a", ())


@pytest.mark.parametrize("name", ["Current {}", "x{}"])
def test_the_input_that_explains_the_heating_is_found_among_many(name):
    columns = {name.format(seed): steps(seed) for seed in range(120)}
    roles = suggest_roles(log_of({"T1": heated(steps(77)), **columns}))
    assert roles.inputs[0] == name.format(77) and len(roles.inputs) <= 4


def test_of_many_alike_inputs_the_typical_one_is_chosen():
    strings = {f"Current {seed}": steps(0) + 0.15 * steps(seed) for seed in range(1, 9)}
    total = sum(strings.values())
    assert suggest_roles(log_of({"T1": heated(strings["Current 3"]), **strings, "Power": total})).inputs[0] == "Power"


def test_unnamed_columns():
    assert suggest_roles(log_of({"value": heated(steps(0))})).temperatures == ("value",)
    noise = np.random.default_rng(0).normal(size=ROWS)
    assert suggest_roles(log_of({"a": noise, "b": heated(steps(0))})).temperatures == ("b",)


def test_given_roles_override_and_given_temperatures_end_all_guessing():
    log = log_of({"T1 (°C)": heated(steps(0)), "T2": heated(steps(1)), "power": steps(0)})
    roles = suggest_roles(log, temperatures=["t1"])
    assert (roles.channels, roles.units) == (("T1 (°C)",), {"T1 (°C)": "°C"})
    roles = suggest_roles(log, inputs=["T2"])
    assert (roles.temperatures, roles.inputs) == (("T1 (°C)",), ("T2",))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"temperatures": ["T9"]}, "no channel 'T9'"),
        ({"temperatures": ["T1"], "inputs": ["T1"]}, "two roles"),
        ({"inputs": ["mode"]}, "holds words"),
        ({"inputs": ["T1"]}, "--temperature"),
        ({"temperatures": ["T1"], "heaters": {"power": "power"}}, "not among the temperatures"),
    ],
)
def test_refusals(given, cause):
    with pytest.raises(InputError, match=cause):
        suggest_roles(log_of({"T1": heated(steps(0)), "power": steps(0), "mode": ["a", "b"] * (ROWS // 2)}), **given)
