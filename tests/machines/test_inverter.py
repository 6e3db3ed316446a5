"""The simulated auxiliary inverter."""

import numpy as np
import pytest

from thermotwin.learners.preparation import is_counter, is_status
from thermotwin.machines.inverter import LOW_V, Inverter
from thermotwin.machines.machine import Spell, record

HOURS = 3600


@pytest.fixture(scope="module")
def log():
    return record(Inverter(1), 12 * HOURS, 20).log


def test_it_has_statuses_and_a_heartbeat(log):
    assert [name for name in log.channels if is_counter(log[name])] == ["life_signal"]
    assert {name for name in log.channels if is_status(log[name])} == {
        "fan_mode",
        "cooling_mode",
        "compressor_on",
        "low_voltage",
    }


def test_low_voltage_is_rare_draws_more_current_and_runs_hotter(log):
    low = log["line_v"] < LOW_V
    assert 0.02 < low.mean() < 0.1
    amperes_per_kw, rise_c = log["line_a"] / log["output_power"], log["inverter_temp"] - log["ambient_temp"]
    assert amperes_per_kw[low].mean() > 1.25 * amperes_per_kw[~low].mean()
    assert rise_c[low].mean() > rise_c[~low].mean() + 3


def test_a_healthy_one_stays_within_its_limits(log):
    assert all(log[channel.name].max() < channel.limit for channel in Inverter.channels if channel.limit)


@pytest.mark.parametrize("fault", Inverter.faults)
def test_a_fault_heats_it_from_its_onset(log, fault):
    faulty = record(Inverter(1), 2 * HOURS, 20, spells=[Spell(fault, HOURS)]).log
    excess_c = faulty["heatsink_temp"] - log["heatsink_temp"][: len(faulty)]
    assert not excess_c[faulty.time <= HOURS].any()
    assert excess_c.max() > 8


def test_the_physics_does_not_depend_on_the_period():
    fine, coarse = (record(Inverter(2), HOURS, period).truth["inverter_temp"] for period in (5, 60))
    np.testing.assert_allclose(coarse, fine[::12])
