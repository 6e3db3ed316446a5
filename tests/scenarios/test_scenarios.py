import numpy as np
import pytest
from heated import oven

from thermotwin.core.errors import InputError
from thermotwin.machines.block import HEATERS, SENSORS, Block, commissioning
from thermotwin.machines.machine import record
from thermotwin.scenarios.compare import compare
from thermotwin.scenarios.plants import block_asset, paper_asset
from thermotwin.scenarios.tuning import tune
from thermotwin.scenarios.what_if import what_if

AT_100 = dict.fromkeys(SENSORS, 100.0)


def test_a_block_known_only_from_its_log_is_heated_at_the_limit_without_overshoot():
    log = record(Block(build=3), 2400, 3, drive=commissioning()).log
    tuning = tune(log, HEATERS, commands=(0, 25), limits=dict.fromkeys(SENSORS, 150.0), period_s=1.0)
    strongest = np.argsort(tuning.model.network.coupling[2])[-2:]
    assert set(strongest) == {0, 4}
    assert len({tables["interlock"]["group"] for tables in tuning.settings.values()}) == 1

    (outcome,) = compare(tuning.asset, ["default"], [100, 105], hold_s=1000, machine=lambda: Block(build=3))
    flat_out = record(Block(build=3), 1000, drive=lambda *_: dict.fromkeys(HEATERS, 25)).truth
    assert outcome.steps[0].settling_s < 1.05 * np.argmax(flat_out["t1"] > 99.5)
    assert max(step.overshoot for step in outcome.steps) < 0.3
    assert outcome.run.trip is None


def test_the_limits_on_the_papers_plant_are_those_of_the_formula():
    default, pid = compare(paper_asset(), ["default", "pid"], [100, 105, 100], hold_s=700, band=0.25)
    assert [step.limit_s for step in default.steps] == pytest.approx([361, 28.2, 109.5], abs=0.6)
    assert default.steps[1].settling_s < pid.steps[1].settling_s / 2


@pytest.mark.parametrize("controller", ["default", "pid", "pid-lm"])
def test_with_nothing_changed_a_what_if_stays_where_it_is(controller):
    run = what_if(oven(setpoint=200), {"t": 200.0}, controller=controller, duration_s=300)
    assert run.temperatures["t"] == pytest.approx(200, abs=0.1)


def test_a_lost_heater_is_carried_by_its_neighbours():
    run = what_if(block_asset(), AT_100, setpoints=100, lost=["u3"], duration_s=600)
    assert 99.5 < run.temperatures["t3"][-1] < run.temperatures["t8"][-1]
    assert run.commands["u1"][-1] > run.commands["u1"][0] + 0.5
    assert run.trip is None


def test_ambient_and_load_change_the_heat_that_is_needed():
    run = what_if(oven(), {"t": 200.0}, setpoints={"t": 200}, ambient=0, load=0.2, duration_s=600)
    assert run.commands["u"][-1] == pytest.approx(200 / 4 + 20, abs=0.1)


def test_too_much_load_trips_and_cools_to_ambient_but_no_further():
    run = what_if(oven(), {"t": 200.0}, setpoints=200, load=0.8)
    assert run.trip.kind == "not_warming"
    assert run.temperatures["t"][-1] == pytest.approx(25, abs=0.1)


def test_a_zone_with_no_set_point_holds_its_command():
    assert what_if(oven(), {"t": 200.0}, commands={"u": 40}).temperatures["t"][-1] == pytest.approx(185, abs=0.1)


@pytest.mark.parametrize(
    ("asset", "keys", "said"),
    [
        (oven(None), {}, "thermotwin tune"),
        (oven(), {"readings": {"t": np.nan}}, "no reading"),
        (oven(), {"lost": ["u9"]}, "no heated zone"),
        (oven(), {"duration_s": 1e9}, "can last"),
        (oven(), {"load": np.nan}, "share"),
        (oven(), {"controller": "fuzzy"}, "no controller"),
    ],
)
def test_a_question_that_cannot_be_answered_is_refused(asset, keys, said):
    with pytest.raises(InputError, match=said):
        what_if(asset, **keys)
