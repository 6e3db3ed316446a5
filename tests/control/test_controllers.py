import math
from dataclasses import replace

import numpy as np
import pytest

from thermotwin.control import CONTROLLERS, Gains, Pid, Process, design
from thermotwin.control.tuning import RULES, margins
from thermotwin.control.voltage import VoltageLoop
from thermotwin.core.errors import InputError
from thermotwin.physics.network import Network, Simulation

PAPER = Process(gain=26.5, time_constant=2150, delay=10, ambient=0)
LIMITS, PERIOD = (0, 25), 0.5


class Plant:
    def __init__(self, process=PAPER):
        self.network, self.rng = Network((process,), np.zeros((1, 1))), np.random.default_rng(0)
        self.simulation = Simulation(self.network, PERIOD, np.array([process.ambient]), np.zeros(1))

    def hold(self, controller, setpoint, seconds, every=lambda: 1):
        """The errors of the true temperature. The controller is stepped after `every()` periods."""
        true, periods = [], 1
        while len(true) < seconds / PERIOD:
            reading = round(self.simulation.temperatures[0] + self.rng.normal(0, 0.03), 1)
            command, periods = controller.step(setpoint, reading, periods * PERIOD), every()
            true += list(self.simulation.advance(self.network.drives(np.full((periods, 1), command)))[:, 0])
        return np.array(true) - setpoint


def settling_s(errors, band):
    return (np.flatnonzero(np.abs(errors) > band)[-1] + 1) * PERIOD


def designed(name="default", process=PAPER):
    return design(process, period=PERIOD, limits=LIMITS, controller=name)


@pytest.mark.parametrize("name", CONTROLLERS)
def test_every_controller_holds_the_set_point_and_survives_a_lost_reading(name):
    controller, plant = designed(name), Plant()
    plant.hold(controller, 100, 500)
    assert controller.step(100, math.nan) == 0
    assert controller.step(math.inf, 100) == 0
    assert np.abs(plant.hold(controller, 100, 500)[-200:]).max() < (
        1.5 if name.endswith(("paper", "printed")) else 0.25
    )
    assert (controller.step(500, 100), controller.step(-500, 100)) == (25, 0)


@pytest.mark.parametrize(
    ("true", "slower", "overshoot"),
    [
        (PAPER, 1.05, 0.15),
        (replace(PAPER, gain=34.5, time_constant=1500, delay=14.5), 1.1, 0.4),
        (replace(PAPER, gain=18.5, time_constant=2800, delay=5.5), 1.1, 0.4),
        (replace(PAPER, delay=2, lag=10), 1.1, 0.4),
    ],
)
def test_the_default_heats_at_the_physical_limit_also_on_a_wrong_model(true, slower, overshoot):
    controller, plant = designed(), Plant(true)
    errors = plant.hold(controller, 100, 1000)
    assert settling_s(errors, 0.5) <= slower * true.fastest_s(0, 100, LIMITS, 0.5)
    assert max(errors.max(), plant.hold(controller, 105, 300).max()) < overshoot
    rate = true.gain / true.time_constant / (PAPER.gain / PAPER.time_constant)
    assert controller.learnt == pytest.approx((rate, true.dead_time_s), rel=0.25)


def test_the_default_learns_nothing_from_hours_of_noise():
    controller, plant = designed(), Plant()
    plant.hold(controller, 100, 1000)
    learnt = controller.learnt
    plant.hold(controller, 100, 10_000)
    assert controller.learnt == learnt


def test_the_default_takes_uneven_periods_and_a_square_law():
    block = Process(gain=0.4, time_constant=2150, delay=3, lag=7, ambient=30, law="square")
    rng = np.random.default_rng(0)
    errors = Plant(block).hold(designed(process=block), 100, 1000, lambda: int(rng.integers(1, 4)))
    assert settling_s(errors, 0.5) < 1.05 * block.fastest_s(30, 100, LIMITS, 0.5)
    assert errors.max() < 0.15


@pytest.mark.parametrize("name", ["default", "pid"])
def test_taking_over_from_manual_gives_no_bump(name):
    controller, plant = designed(name, replace(PAPER, time_constant=50)), Plant(replace(PAPER, time_constant=50))
    for _ in range(2000):
        controller.track(4.0, plant.simulation.advance(np.array([[4.0]]))[0, 0])
    assert controller.step(106, 106) == pytest.approx(4.0, abs=0.05)


def test_the_integral_does_not_wind_up_on_a_large_step():
    pid = designed("pid")
    errors = Plant().hold(pid, 300, 2000)
    assert settling_s(errors, 0.5) < 1.1 * PAPER.fastest_s(0, 300, LIMITS, 0.5)
    assert errors.max() < 1


def test_the_integral_is_frozen_while_off():
    pid = Pid(Gains(1, 10), period=1, limits=LIMITS)
    pid.step(21, 20)
    for _ in range(1000):
        pid.track(0, 20)
    assert pid.step(21, 20) == pytest.approx(1.2)


def test_pid_has_no_kick_from_the_set_point_and_no_bump_from_new_gains():
    pid = Pid(Gains(2, 1e9, 30), period=1, limits=LIMITS)
    assert [pid.step(21, 20), pid.step(22, 20)] == pytest.approx([2, 4])
    pid.retune(Gains(5, 1e9, 10))
    assert pid.step(22, 20) == pytest.approx(4)
    assert pid.step(22, 20, feedforward=3) == pytest.approx(7)


@pytest.mark.parametrize("name", ["pid-bp", "pid-lm"])
def test_the_working_network_takes_over_a_load_that_it_was_not_trained_on(name):
    controller, plant = designed(name), Plant()
    plant.simulation.drawn[:] = 4
    errors = plant.hold(controller, 100, 3000)
    assert abs(errors[1100]) > 0.1 > abs(errors[-1])
    assert controller.pid_share < 0.05


def test_the_printed_network_never_takes_over():
    controller = designed("pid-lm-printed")
    Plant().hold(controller, 100, 2000)
    assert controller.pid_share > 0.3


def test_the_papers_rule_gives_its_table_and_is_unstable():
    gains = RULES["paper"](PAPER, PERIOD)
    assert (round(gains.kp, 2), gains.ti_s, gains.td_s) == (9.74, 1075, 20)
    stable = {rule: margins(PAPER, settings(PAPER, PERIOD), PERIOD).stable for rule, settings in RULES.items()}
    assert stable == {"simc": True, "ziegler-nichols": True, "paper": False, "paper-kd": True}


@pytest.mark.parametrize(("factor", "stable"), [(0.9, True), (1.1, False)])
def test_the_gain_margin_is_where_the_loop_begins_to_swing(factor, stable):
    gains = RULES["simc"](PAPER, PERIOD)
    raised = replace(gains, kp=gains.kp * margins(PAPER, gains, PERIOD).gain * factor)
    errors = Plant().hold(Pid(raised, period=PERIOD, limits=(-1e4, 1e4)), 10, 1500)
    assert (np.abs(errors[-200:]).max() < 1) == stable


def test_the_voltage_loop_makes_up_for_a_sagging_supply_within_bounds():
    loop, volts = VoltageLoop(25), 0.0
    for _ in range(30):
        volts = 20 * loop.step(0.6, volts)
    assert volts == pytest.approx(15, abs=0.01)
    assert max(loop.step(0.4, 0.0) for _ in range(50)) == pytest.approx(0.6)
    assert loop.step(0.0, 0.0) == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda: replace(PAPER, gain=0),
        lambda: replace(PAPER, delay=math.nan),
        lambda: replace(PAPER, law="cubic"),
        lambda: design(PAPER, period=0, limits=LIMITS),
        lambda: design(PAPER, period=0, limits=LIMITS, controller="pid"),
        lambda: design(PAPER, period=1e-9, limits=LIMITS),
        lambda: design(PAPER, period=1, limits=(25, 0)),
        lambda: designed("fuzzy"),
    ],
)
def test_nonsense_is_refused(make):
    with pytest.raises(InputError):
        make()
