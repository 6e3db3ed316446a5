import numpy as np
import pytest

from thermotwin.core.errors import InputError
from thermotwin.machines.block import Block, commissioning, steady
from thermotwin.machines.machine import Spell, record, roles_of


def test_a_step_of_15_volts_matches_the_papers_rig():
    log = record(Block(), 15_000, 10, drive=steady(15)).log
    rise, amperes = log["t1"] - 30, log["bus_a"].mean()
    assert amperes == pytest.approx(3.4, abs=0.05)
    assert rise[-1] / amperes == pytest.approx(26.5, rel=0.05)
    assert log.time[np.argmax(rise > 0.632 * rise[-1])] == pytest.approx(2160, rel=0.05)
    assert np.allclose(log["t1"], log["t1"].round(1))


def test_an_open_pair_shows_in_the_current_and_in_the_truth_while_it_lasts():
    log, truth = record(Block(), 300, drive=steady(20), spells=[Spell(f"open:u{zone}", 100, 160) for zone in (3, 4)])
    assert np.array_equal(log["bus_a"] < 4, truth["open:u3"] == 1)
    assert truth["open:u3"].sum() == 60
    assert (log["u3"] == 20).all()


def test_the_period_does_not_change_the_physics_and_a_seed_repeats():
    fine, coarse, again = (record(Block(), 480, period, drive=commissioning()) for period in (0.5, 4, 4))
    assert fine.truth["t5"][::8] == pytest.approx(coarse.truth["t5"])
    assert np.array_equal(coarse.log["t5"], again.log["t5"])
    assert roles_of(Block()).heaters["u5"] == "t5"


@pytest.mark.parametrize("keys", [{"spells": [Spell("open:u9", 0)]}, {"period_s": 0}, {"period_s": 1e-9}])
def test_a_recording_that_cannot_be_made_is_refused(keys):
    with pytest.raises(InputError):
        record(Block(), 100, **keys)
