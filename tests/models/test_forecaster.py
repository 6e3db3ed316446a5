"""The forecaster on a first-order plant, whose future is known in closed form."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from thermotwin.core.errors import InputError
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.formats import model_file
from thermotwin.learners.ensemble import Narx
from thermotwin.models.forecast import converter, methods
from thermotwin.models.forecast.catalog import fit_forecaster
from thermotwin.models.forecast.forecaster import Forecaster
from thermotwin.models.forecast.predictor import features_at, outcomes, read_at

ROLES, ALONE = Roles(("t",), ("load",)), Roles(("t",))
TAU_S, GAIN, AMBIENT_C, HORIZON_S = 40.0, 0.3, 20.0, 30.0


def plant(seed, rows=2400, period_s=1.0, extra=0.0, noise=0.05):
    """The load changes about once a minute. `extra` is heat that it does not show, in the load's unit."""
    rng, time = np.random.default_rng(seed), np.arange(rows) * period_s
    changes = np.cumsum(rng.exponential(60, 400))
    load = rng.uniform(0, 100, 401)[np.searchsorted(changes, time)]
    keep = np.exp(-period_s / TAU_S)
    heat = lfilter([1 - keep], [1, -keep], load + extra, zi=[keep * load[0]])[0]
    return rows_from(time, AMBIENT_C + GAIN * heat + rng.normal(0, noise, rows), load)


def rows_from(time, *columns):
    return Rows(time, np.diff(time, prepend=-np.inf), np.column_stack(columns))


def part(rows, first, end):
    return Rows(*(column[first:end] for column in rows))


def forecasts(forecaster, rows, ends, future=None, substituted=False):
    state = forecaster.start()
    for first, end in zip([0, *ends], ends, strict=False):
        forecaster.advance(state, part(rows, first, end), np.full((end - first, 1), substituted))
        yield forecaster.predict(state, future)


def backtest(forecaster, rows, lead_rows=30):
    """The error as a share of the last value's, and the coverage."""
    ends = np.arange(300, len(rows.time) - lead_rows, len(rows.time) // 150)
    made = list(forecasts(forecaster, rows, ends))
    mean, low, high = (np.array([getattr(one, curve)["t"][-1] for one in made]) for curve in ("mean", "low", "high"))
    last, true = rows.values[ends - 1, 0], rows.values[ends - 1 + lead_rows, 0]
    return np.linalg.norm(mean - true) / np.linalg.norm(last - true), np.mean((low <= true) & (true <= high))


@pytest.fixture(scope="module")
def default():
    return fit_forecaster([plant(0)], ROLES, HORIZON_S)


@pytest.fixture(scope="module", params=["default", "converter"])
def each(request, default):
    if request.param == "default":
        return default
    with pytest.MonkeyPatch.context() as patch:
        quick = Narx("elm")
        patch.setitem(
            methods.METHODS, "converter", lambda *given, **named: converter.fit(*given, **named, settings=quick)
        )
        return fit_forecaster([plant(0)], ROLES, HORIZON_S, name="converter")


def test_every_method_gets_an_honest_interval(each):
    assert 0.8 <= backtest(each, plant(1, 6000))[1] <= 0.98


def test_whole_chunked_and_row_by_row_agree(each):
    rows = plant(2, 500)
    rows.values[100:104] = np.nan
    rows.step_s[[200, 300]] = np.inf, 500
    *_, whole = forecasts(each, rows, [500])
    for ends in ([7, 200, 201, 333, 500], range(1, 501)):
        state = each.start()
        for first, end in zip([0, *ends], ends, strict=False):
            each.advance(state, part(rows, first, end), np.zeros((end - first, 1), bool))
        pieces = each.predict(state)
        for curve in ("mean", "low", "high"):
            assert getattr(pieces, curve)["t"] == pytest.approx(getattr(whole, curve)["t"], abs=1e-6)


def test_a_saved_forecaster_forecasts_the_same(each, tmp_path):
    model_file.save(each, tmp_path / "model")
    (before,), (after,) = (
        forecasts(one, plant(3), [900]) for one in (each, model_file.load(Forecaster, tmp_path / "model"))
    )
    assert after.to_dict() == before.to_dict()


def test_a_planned_load_gives_the_step_response(each):
    plan = Rows(np.array([0.0, 12.0]), np.ones(2), np.array([[np.nan, 90.0], [np.nan, 10.0]]))
    (forecast,) = forecasts(each, plant(4), [1000], plan)

    def settle(start_c, load, seconds):
        return AMBIENT_C + GAIN * load + (start_c - AMBIENT_C - GAIN * load) * np.exp(-seconds / TAU_S)

    true = settle(settle(forecast.mean["t"][0], 90, 12), 10, HORIZON_S - 12)
    assert forecast.mean["t"][-1] == pytest.approx(true, abs=0.4)
    assert forecast.high["t"][-1] - forecast.low["t"][-1] < 2


def test_it_follows_a_real_overheat(each):
    rows = plant(5, extra=np.clip(np.arange(2400.0) - 1000, 0, None))  # 0.3 °C more each second
    (healthy, faulty) = forecasts(each, rows, [990, 1200])
    true = rows.values[1199 + 30, 0]
    assert (healthy.overheating, faulty.overheating) == ((), ("t",))
    assert faulty.mean["t"][-1] > faulty.mean["t"][0] + 5
    assert faulty.low["t"][-1] < true < faulty.high["t"][-1]


def test_the_default_beats_the_last_value_at_any_sampling_rate(default):
    usual = backtest(default, plant(6, 4000))[0]
    assert usual < 0.85
    assert backtest(default, plant(6, 16000, period_s=0.25), lead_rows=120)[0] < 1.1 * usual


def test_the_interval_widens_on_a_day_that_is_harder_to_forecast(default):
    assert backtest(default, plant(7, 4000, extra=np.random.default_rng(0).normal(0, 25, 200).repeat(20)))[1] > 0.8


def test_a_log_of_a_few_horizons_gives_no_overconfident_interval():
    def coverage(seed):
        rows = plant(seed, 600)
        ends = np.arange(180, 270, 3)
        made = forecasts(fit_forecaster([part(rows, 0, 180)], ROLES, HORIZON_S), rows, ends)
        outcomes = zip(made, rows.values[ends + 29, 0], strict=True)
        return np.mean([one.low["t"][-1] <= true <= one.high["t"][-1] for one, true in outcomes])

    assert np.mean([coverage(seed) for seed in range(12)]) > 0.8


def test_a_plan_beyond_the_healthy_loads_widens_the_interval(default):
    def width(load):
        (forecast,) = forecasts(default, plant(4), [1000], Rows(np.zeros(1), np.ones(1), np.array([[np.nan, load]])))
        return forecast.high["t"][-1] - forecast.low["t"][-1]

    assert width(200.0) > 5 * width(90.0)
    with pytest.raises(InputError, match="planned load is beyond"):
        width(1e200)


def test_a_stand_in_widens_the_interval(default):
    unsure = replace(default, stand_in_error_c=np.array([2.0]))
    (own,), (stand_in,) = (forecasts(unsure, plant(8), [900], substituted=flag) for flag in (False, True))
    assert stand_in.substituted == ("t",)
    assert (stand_in.high["t"] > own.high["t"]).all()
    assert stand_in.high["t"][0] - stand_in.mean["t"][0] == pytest.approx(1.645 * 2)


def test_a_jump_in_the_reading_is_not_taken_for_a_trend(default):
    rows = plant(9)
    (before,) = forecasts(default, rows, [1003])
    rows.values[1000:, 0] += 10
    (after,) = forecasts(default, rows, [1003])
    assert after.mean["t"][-1] - after.mean["t"][0] < max(before.mean["t"][-1] - before.mean["t"][0], 0) + 4


def test_a_lone_sensor_with_a_daily_rhythm():
    hours = np.arange(24 * 60.0)
    rng = np.random.default_rng(0)
    true = 30 + 5 * np.sin(2 * np.pi * hours / 24) + 2 * np.sin(4 * np.pi * hours / 24)
    rows = rows_from(3600 * hours, true + rng.normal(0, 0.2, len(hours)))
    forecaster = fit_forecaster([part(rows, 0, 1000)], ALONE, 18 * 3600)
    (forecast,) = forecasts(forecaster, part(rows, 1005, 1400), [395])
    assert forecast.mean["t"] == pytest.approx(true[1399 + (forecast.leads / 3600).astype(int)], abs=0.8)


def test_a_slower_channel_a_constant_one_and_gaps_can_be_learnt():
    rows = plant(0, 1500)
    slow = np.where(np.arange(1500) % 10 == 3, rows.values[:, 0] + 1, np.nan)
    time = rows.time + 900 * (rows.time > 700)
    rows = rows_from(time, rows.values[:, 0], slow, np.full(1500, 25.0), rows.values[:, 1], np.zeros(1500))
    forecaster = fit_forecaster([rows, part(rows, 0, 1)], Roles(("t", "slow", "still"), ("load", "idle")), HORIZON_S)
    state = forecaster.start()
    forecaster.advance(state, rows, np.zeros((1500, 3), bool))
    forecast = forecaster.predict(state)
    assert forecast.mean["still"] == pytest.approx(25, abs=1e-3)
    assert forecast.mean["slow"][-1] == pytest.approx(forecast.mean["t"][-1] + 1, abs=1.5)
    assert np.isfinite([*forecast.low.values(), *forecast.high.values()]).all()


def test_the_same_seed_gives_the_same_forecaster():
    rows, origins = plant(0, 400), np.array([399])
    first, again, other = (fit_forecaster([rows], ROLES, 10, seed=seed).predictor for seed in (1, 1, 2))
    features = features_at(first, rows, origins)
    assert np.array_equal(first.predict(features), again.predict(features))
    assert not np.array_equal(first.sensors[0].blend.forest.threshold, other.sensors[0].blend.forest.threshold)


@pytest.mark.parametrize("horizon_s", [None, 0.01, 1.0, 150.0])
def test_any_horizon_that_the_log_can_teach_is_reached(horizon_s):
    forecaster = fit_forecaster([plant(0, 300)], ROLES, horizon_s)
    (forecast,) = forecasts(forecaster, plant(1), [1])
    assert forecast.leads[-1] == horizon_s if horizon_s else 10 < forecast.leads[-1] <= 300 / 8
    assert (forecast.low["t"] <= forecast.mean["t"]).all()
    assert (forecast.mean["t"] <= forecast.high["t"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon_s": 290}, "needs 30 healthy rows .* 10 were found. Give longer logs, or a shorter horizon"),
        ({"horizon_s": 1e300}, "0 were found"),
        ({"horizon_s": 0}, "positive number"),
        ({"horizon_s": np.nan}, "positive number"),
        ({"name": "oracle"}, "Choose from: default"),
    ],
)
def test_what_cannot_be_learnt_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit_forecaster([plant(0, 300)], ROLES, **options)


def test_there_is_no_forecast_before_the_first_row(default):
    with pytest.raises(InputError, match="at least one row"):
        default.predict(default.start())


@given(st.lists(st.floats(1, 2), min_size=3, max_size=30), st.floats(0, 70))
def test_outcomes_lie_on_a_ramp_until_the_log_ends(steps, lead_s):
    time = np.cumsum(steps)
    outcome = outcomes(rows_from(time, 2 * time), np.array([0]), np.array([lead_s]), 1).item()
    if lead_s <= np.ptp(time):
        assert outcome == pytest.approx(2 * (time[0] + lead_s))
    elif lead_s > np.ptp(time) + 0.01:
        assert np.isnan(outcome)


def test_nothing_is_read_inside_a_gap():
    time = np.array([0.0, 1, 2, 3, 50, 51])
    assert read_at(np.array([2.5, 3, 20, 50]), time, time) == pytest.approx([2.5, 3, np.nan, 50], nan_ok=True)


def test_a_log_of_a_few_horizons_does_about_as_well_as_the_last_value():
    def error(seed):
        return backtest(fit_forecaster([plant(seed, 180)], ROLES, HORIZON_S), plant(seed + 20, 900))[0]

    assert np.mean([error(seed) for seed in range(6)]) < 1.15


def test_a_regulated_machine_at_rest_is_expected_to_stay_there():
    """In its healthy log, the set point never stayed for long."""

    def regulated(set_points):
        wanted = np.repeat(set_points, 90)
        true = lfilter([0.1], [1, -0.9], wanted, zi=[0.9 * wanted[0]])[0]
        return rows_from(np.arange(float(len(true))), true + np.random.default_rng(0).normal(0, 0.01, len(true)))

    forecaster = fit_forecaster([regulated([70.0, 100, 130, 110, 80, 105, 135, 115, 95, 100] * 2)], ALONE, HORIZON_S)
    for set_point in (70.0, 100.0, 135.0):
        (forecast,) = forecasts(forecaster, regulated([set_point] * 4), [360])
        assert np.ptp(forecast.mean["t"]) < 0.5


def test_a_constant_offset_is_no_overheat_but_heat_on_top_of_it_is(default):
    rows = plant(5, extra=50 * (np.arange(2400) > 1500))
    rows.values[:, 0] += 12
    rows.values[1700:1760, 0] = np.nan
    made = forecasts(default, rows, [300, 900, 1490, 1690, 2000])
    assert [one.overheating for one in made] == [(), (), (), ("t",), ("t",)]


def test_a_load_unlike_any_healthy_one_is_not_said_to_explain_too_little(default):
    time, load = np.arange(900.0), np.repeat([50.0, 220.0], [300, 600])
    heat = np.where(time < 300, 50, 280 - 230 * np.exp(-(time - 300) / TAU_S))  # losses grow faster than was learnt
    made = forecasts(default, rows_from(time, AMBIENT_C + GAIN * heat, load), [500, 700, 900])
    assert not any(one.overheating for one in made)


def test_a_log_of_one_warm_up_does_not_make_a_longer_one_an_overheat():
    def warm_up(rows, extra=0.0):
        time = np.arange(float(rows))
        true = AMBIENT_C + 100 * -np.expm1(-time / 1500) + extra * np.maximum(time - 400, 0)
        return rows_from(time, true + np.random.default_rng(0).normal(0, 0.05, rows), np.full(rows, 50.0))

    forecaster = fit_forecaster([warm_up(300)], ROLES, HORIZON_S)
    assert not any(one.overheating for one in forecasts(forecaster, warm_up(900), [600, 750, 900]))
    assert all(one.overheating for one in forecasts(forecaster, warm_up(900, extra=0.5), [500, 700, 900]))
