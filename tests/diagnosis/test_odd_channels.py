"""Channels that are constant, empty or alone give a right answer or one clear error."""

from dataclasses import replace

import numpy as np
import pytest

import thermotwin as tt
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import record


@pytest.fixture(scope="module")
def log():
    return record(CoolingLoop(0), 7200, 4.0).log


@pytest.mark.parametrize(("value", "problem"), [(0.0, "never changes"), (np.nan, "has no reading")])
def test_a_dead_sensor_is_never_learnt_as_healthy(log, value, problem):
    dead = replace(log, columns={**log.columns, "t_in": np.full(len(log), value)})
    assert tt.fit(dead).roles.temperatures == ("t_out",)
    with pytest.raises(tt.InputError, match=f"t_in {problem}"):
        tt.fit(dead, temperatures=["t_in", "t_out"], inputs=["power"])
    events = tt.fit(log).diagnose(dead).events
    assert [(event.verdict, event.kind, event.channels) for event in events] == [("sensor", "open", ("t_in",))]


def test_one_sensor_alone_is_watched(log):
    monitor = tt.fit(tt.Log(log.time, {"t_in": log["t_in"]}))
    broken = tt.Log(log.time, {"t_in": np.where(log.time < 3600, log["t_in"], 0.0)})
    assert [(event.verdict, event.kind) for event in monitor.diagnose(broken).events] == [("sensor", "open")]
