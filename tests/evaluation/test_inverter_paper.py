"""The inverter paper's experiments, from Python and from the command line."""

import json
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from thermotwin.core.errors import InputError
from thermotwin.evaluation.ablation import Claim, ablate
from thermotwin.evaluation.generation import compare_generators, likeness
from thermotwin.evaluation.robustness import MASKED, NOISE, NOISY, disturb, disturbed
from thermotwin.evaluation.study import Errors, dataset
from thermotwin.formats.writer import write_log
from thermotwin.machines.inverter import LOW_VOLTAGE, Inverter
from thermotwin.machines.machine import record
from thermotwin.models.sttr.recipe import Sttr
from thermotwin.models.sttr.selection import select
from thermotwin.report.inverter_paper import ablation_sections, generation_sections
from thermotwin.report.page import write_page

RECIPE = Sttr(rare=LOW_VOLTAGE, hidden=8, window=4, epochs=3, samples=600, keep=4)
OPTIONS = ["--temperature", "inverter_temp", "--horizon", 80, "--window", 4, "--samples", 600]


@pytest.fixture(scope="module")
def log():
    return record(Inverter(3), 12 * 3600, 20).log


@pytest.fixture(scope="module")
def data(log):
    return dataset(log, RECIPE, horizon=80, temperatures=["inverter_temp"])


@pytest.fixture
def csv(log, tmp_path):
    write_log(tmp_path / "log.csv", log)
    return tmp_path / "log.csv"


@pytest.fixture
def brief_generators(monkeypatch):
    pytest.importorskip("torch")
    from thermotwin.learners.deep import gan

    monkeypatch.setattr(gan, "generate", partial(gan.generate, updates=20))


def test_status_words_are_one_hot_encoded_alike_in_every_log(log, data):
    def worded(part, codes, words):
        return replace(part, columns={**part.columns, "cooling_mode": codes}, states={"cooling_mode": words})

    first, second = log.rows(slice(1000)), log.rows(slice(1000, None))
    logs = [
        worded(first, first["cooling_mode"], ("A", "B", "C")),
        worded(second, 2 - second["cooling_mode"], ("C", "B", "A")),
    ]
    found = dataset(logs, RECIPE, horizon=80, temperatures=["inverter_temp"])
    assert np.sum(found.framing.encoder.source == found.roles.channels.index("cooling_mode")) == 3
    assert np.array_equal(found.test.features, data.test.features)


def test_errors_are_at_the_longest_lead_with_their_spread_over_seeds(data):
    errors = Errors.of(data.test, [data.test.changes_c + np.array([[9], [9], [9], [miss]]) for miss in (1, -3)])
    assert (errors.mse.mean, errors.mae.mean, errors.mae.sd) == pytest.approx((5, 2, 2**0.5))


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [([-0.1, 0.05], "does not hold"), ([0.3, -0.1], "not on every seed"), ([0.02], "holds, by less"), ([0.1], "holds")],
)
def test_a_claim_is_judged_on_every_seed(gains, verdict):
    assert Claim("", 0.05, np.mean(gains), gains).verdict == verdict


def test_the_ablation_has_every_arm(data, brief_generators, tmp_path):
    result = ablate(data, RECIPE, seeds=2)
    assert list(result.networks) == ["last value", "M1", "M2", "M3", "M4", "M5"]
    assert list(result.preprocessing) == [
        "no augmentation + GMRF",
        "GAN + RF",
        "DCGAN + RF",
        "RTDG + RF",
        "RTDG + GMRF",
    ]
    assert len({errors.mse for errors in result.preprocessing.values()}) == 5
    m1, m5, plain = (
        each.mse for each in (result.networks["M1"], result.networks["M5"], *result.preprocessing.values())[:3]
    )
    assert m5.sd > 0 and m5.mean < result.networks["last value"].mse.mean
    gains = [1 - m5.mean / m1.mean, 1 - m5.mean / plain.mean]
    assert [claim.measured for claim in result.claims] == pytest.approx(gains)
    write_page(tmp_path / "page.html", "Ablation", ablation_sections(result))
    assert "9.73%" in (tmp_path / "page.html").read_text()


def test_disturbances_touch_the_right_channels(data):
    chosen = select(data, "gmrf", 4)
    source, clean = chosen.framing.encoder.source, chosen.test.features
    best = [data.roles.channels.index(line.channel) for line in chosen.ranking if line.kept]
    best.remove(0)  # the forecast temperature
    cases = {(name, share): features for name, share, features in disturbed(chosen, np.random.default_rng(0))}
    touched = {case: set(source[(features != clean).any(axis=(0, 1))]) for case, features in cases.items()}
    assert (touched[MASKED, 0.25], touched[MASKED, 1]) == (set(best[:2]), set(best))
    assert len(touched[NOISY, 0.5]) == 3 and touched[NOISY, 0.5] < set(best)
    noise = (cases[NOISY, 0.5] - clean)[..., source == min(touched[NOISY, 0.5])][..., 0]
    assert noise[:40].std() == pytest.approx(NOISE, rel=0.2)
    assert abs(noise[-40:].mean()) > abs(noise[:40].mean()) + 0.08


def test_a_lone_sensor_has_nothing_to_disturb(log):
    lone = replace(log, columns={"inverter_temp": log["inverter_temp"]})
    with pytest.raises(InputError, match="no channel to disturb"):
        disturb(dataset(lone, Sttr(), horizon=80), Sttr())


def test_likeness_shows_a_collapsed_generator(data, brief_generators):
    result = compare_generators(data)
    real = result.windows["real"]
    collapsed = likeness(real.where(np.zeros(30, dtype=int)), real)
    assert (result.likeness["real"].distance, result.likeness["real"].variety) == pytest.approx((0, 1), abs=1e-9)
    assert collapsed.variety == 0 and collapsed.distance > 0.5
    [section] = generation_sections(result)
    assert {trace.name for trace in section.blocks[-1].data} == {"real", "GAN", "DCGAN", "RTDG"}


def test_the_command_ranks_every_column(thermotwin, csv, log):
    ranking = json.loads(thermotwin("evaluate", "features", csv, *OPTIONS, "--keep", 3, "--json").stdout)["ranking"]
    assert len(ranking) == len(log.channels) and sum(line["kept"] for line in ranking) == 4


def test_the_command_shows_that_lost_channels_cost_accuracy(thermotwin, csv):
    pytest.importorskip("torch")
    more = ["--seeds", 1, "--epochs", 5, "--hidden", 8, "--json", "--report", csv.with_suffix(".html")]
    cases = json.loads(thermotwin("evaluate", "robustness", csv, *OPTIONS, *more).stdout)["cases"]
    mae = {(case["disturbance"], case["share"]): case["networks"]["M5"]["mae"]["mean"] for case in cases}
    assert mae[MASKED, 1] > 1.1 * mae["clean", 0]
    assert "replaced with noise" in csv.with_suffix(".html").read_text()


def test_a_report_never_replaces_the_log(thermotwin, csv):
    before = csv.read_bytes()
    result = thermotwin("evaluate", "ablation", csv, "--report", csv)
    assert (result.returncode, csv.read_bytes()) == (2, before)
