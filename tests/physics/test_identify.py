from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.formats.reader import read
from thermotwin.machines.block import HEATERS, Block, steady
from thermotwin.machines.machine import record
from thermotwin.models.suggest import suggest_roles
from thermotwin.physics.identify import identify
from thermotwin.physics.network import Network, Simulation
from thermotwin.physics.process import Process

ZONE = Process(gain=2.0, time_constant=200, delay=8, ambient=22)
STEPS = np.repeat([0.0, 60, 20, 90, 40], 200)


def logged(process=ZONE, commands=STEPS, noise=0.05):
    network = Network((process,), np.zeros((1, 1)))
    true = Simulation(network, 1, np.array([process.ambient]), np.zeros(1)).advance(network.drives(commands[:, None]))
    readings = true[:, 0] + np.random.default_rng(0).normal(0, noise, len(true))
    return Log(np.arange(len(true), dtype=float), {"u": commands.copy(), "t": readings})


def found(log, **options):
    return identify(log, {"u": "t"}, **options).processes["u"]


def test_the_simulation_is_the_textbook_step_response():
    time, process = np.arange(500.0), replace(ZONE, lag=30)
    since = np.maximum(time - 8, 0)
    expected = 22 + 20 * (1 - (200 * np.exp(-since / 200) - 30 * np.exp(-since / 30)) / 170)
    assert logged(process, np.full(500, 10.0), noise=0)["t"] == pytest.approx(expected, abs=1e-6)


@given(st.floats(60, 600), st.floats(0, 20), st.sampled_from([0.0, 25.0]), st.sampled_from(["linear", "square"]))
@settings(max_examples=12)
def test_a_random_zone_is_recovered(time_constant, delay, lag, law):
    gain = 2.0 if law == "linear" else 0.02
    model = found(logged(replace(ZONE, gain=gain, time_constant=time_constant, delay=delay, lag=lag, law=law)))
    assert (model.law, model.lag > 0) == (law, lag > 0)
    assert (model.gain, model.time_constant, model.noise) == pytest.approx((gain, time_constant, 0.05), rel=0.15)
    assert model.dead_time_s == pytest.approx(delay + lag, abs=1)


def test_a_log_may_start_hot_and_have_holes_spikes_and_a_gap():
    log = logged(commands=np.repeat([50.0, 70, 30, 60], [2000, 300, 300, 300])).rows(slice(1800, None))
    log["t"][[100, 400, 401]], log["t"][500:520], log["u"][700] = 0, np.nan, np.nan
    log.time[-40:] += 5000
    model = found(log.rows(np.random.default_rng(0).random(len(log)) > 0.02))
    assert (model.gain, model.time_constant, model.delay, model.ambient) == pytest.approx((2, 200, 8, 22), rel=0.05)


def test_one_step_takes_its_law_from_the_unit():
    log = logged(commands=np.full(800, 10.0))
    assert found(log).gain == pytest.approx(2, rel=0.02)
    assert found(replace(log, units={"u": "V"})).gain == pytest.approx(0.2, rel=0.02)
    assert found(replace(log, units={"u": "V"}), law="linear").law == "linear"


def test_the_held_back_error_shows_a_change_that_the_fit_did_not_see():
    log = logged()
    log["t"][800:] += 2
    model = identify(log, {"u": "t"})
    assert model.held_back_rmse[0] == pytest.approx(1.8, abs=0.1)


def test_heaters_that_move_together_give_no_coupling():
    model = identify(record(Block(), 3000, 4, drive=steady(15)).log, HEATERS)
    assert not model.coupling_known
    assert not model.network.coupling.any()
    assert model.network.each("time_constant") == pytest.approx(2150, rel=0.1)


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (logged().rows(slice(195, 215)), "20 rows"),
        (logged(commands=np.zeros(500)), "No heater is ever on"),
        (logged(commands=STEPS / 1000), "moves by only"),
        (logged(commands=np.full(500, 50.0)).rows(slice(200, None)), "starts hot"),
        (logged(replace(ZONE, time_constant=5000, gain=20), np.full(60, 50.0)), "too short"),
        (logged(replace(ZONE, time_constant=0.5, delay=0)), "settles within"),
        (replace(logged(), columns={"u": STEPS, "t": 40 + 9 * np.sin(np.arange(1000) / 20)}), "cannot explain"),
        (replace(logged(), columns={"u": STEPS, "t": np.full(1000, np.nan)}), "0 readings of t"),
    ],
)
def test_a_log_that_cannot_support_a_fit_is_refused_with_the_test_to_run(log, said):
    with pytest.raises(InputError, match=f"{said}.*step test"):
        found(log)


def test_a_real_heater_is_predicted_on_another_run(public_data):
    second, third = (read(next((public_data / "tclab-dowling").glob(f"*run_{run}.csv"))) for run in (2, 3))
    assert identify(second, {"Q1": "T1"}).rmse_on(third)[0] < 0.85


@pytest.mark.parametrize("name", ["mimo_energy_balance.txt", "mimo_gekko.txt"])
def test_two_real_heaters_give_a_coupled_model(public_data, name):
    log = read(public_data / "tclab-apmonitor" / name)
    model = identify(log, suggest_roles(log).heaters)
    assert min(model.network.coupling[0, 1], model.network.coupling[1, 0]) > 0.05
    assert model.rmse.max() < 1
