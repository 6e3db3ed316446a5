"""The converter paper's experiments: the tables of docs/converter-paper.md.

They run on the simulated cooling loop, and on a BMW i3's coolant loop where THERMOTWIN_DATA names a folder that holds
`bmw-i3-heating/TripB03.csv` and the other trips. Name experiments as arguments to run only those.
"""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

import thermotwin as tt
from benchmarks.measure import table
from thermotwin.core.roles import Roles
from thermotwin.diagnosis.intake import rows_of
from thermotwin.evaluation.fault_trials import Stretch, in_alarm, naming
from thermotwin.evaluation.holdout import hold_back
from thermotwin.evaluation.learners import compare_learners
from thermotwin.evaluation.metrics import Scores, score
from thermotwin.learners.ensemble import MEMBERS
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import record
from thermotwin.models.forecast import converter
from thermotwin.models.forecast.predictor import outcomes

SEEDS, TRIALS, ONSETS = 3, 200, 20
PERIOD_S, DURATION_S = 0.2, 6000  # the paper's 100 minutes at 5 Hz
FAULTS = {  # kind, size in °C, seconds
    "Bias of 3 °C": ("bias", 3, 60),
    "Open": ("open", 0, 60),
    "Noise of 3 °C": ("noise", 3, 60),
    "Dropout of 0.2 s": ("open", 0, 0.2),
    "Dropout of 0.4 s": ("open", 0, 0.4),
    "Dropout of 1 s": ("open", 0, 1),
    "Real overheat of 10 °C": ("overheat", 10, 300),
}


@dataclass(frozen=True)
class Rig:
    name: str
    healthy: list[tt.Log]
    later: list[tt.Log]
    other: tt.Log  # stands for another unit
    inlet: str
    outlet: str
    features: list[str]  # beside the outlet, what the paper's learners see
    usual: dict[str, list[str]]  # the roles that the default monitor gets, beside the two temperatures

    @property
    def roles(self) -> dict[str, list[str]]:
        """As in the paper, only the inlet sensor is estimated and judged."""
        return {"temperatures": [self.inlet], "inputs": [self.outlet, *self.features]}

    @cached_property
    def paper(self) -> tt.Monitor:
        return tt.fit(self.healthy, learner="paper", rule="three-sigma", **self.roles)

    @cached_property
    def default(self) -> tt.Monitor:
        return tt.fit(self.healthy, temperatures=[self.inlet, self.outlet], **self.usual)

    def error(self, monitor: tt.Monitor, logs: Sequence[tt.Log]) -> float:
        estimates = [monitor.diagnose(log).estimates[self.inlet] for log in logs]
        return score(np.concatenate([log[self.inlet] for log in logs]), np.concatenate(estimates)).rmse


def cooling_loop(seed: int = 0) -> Rig:
    healthy, later = (record(CoolingLoop(each), DURATION_S, PERIOD_S).log for each in (seed, 100 + seed))
    other = record(CoolingLoop(200 + seed, ambient_c=33), DURATION_S, PERIOD_S).log
    other = replace(other, columns={**other.columns, "t_in": other["t_in"] + 2})  # the paper's units differed by 2 °C
    usual = {"inputs": ["power", "fan_speed", "ambient"], "watched": ["p_in", "p_out"]}
    return Rig("Simulated loop", [healthy], [later], other, "t_in", "t_out", ["p_in", "p_out"], usual)


def car(folder: Path) -> Rig:
    def trips(*numbers: int) -> list[tt.Log]:
        return [tt.read(folder / f"TripB{number:02}.csv").rows(slice(None, None, 2)) for number in numbers]

    inlet, outlet = (f"Temperature Coolant Heater {end} [°C]" for end in ("Inlet", "Outlet"))
    inputs = ["Heating Power LIN [W]", "Ambient Temperature [°C]", "Velocity [km/h]"]
    return Rig("Car", trips(3, 17, 20, 27), trips(28, 35), *trips(37), inlet, outlet, inputs, {"inputs": inputs})


def learners(rig: Rig) -> None:
    """`fit` leaves the last 15% of a history unseen by the paper's learners, which makes its 70/15/15 split."""
    runs = _compared(rig, ["ensemble", *MEMBERS, "lstm", "paper"])
    gains = [1 - run["ensemble"].rmse / min(run[name].rmse for name in MEMBERS) for run in runs]
    print("The ensemble's gain over its best member, by seed:", ", ".join(f"{gain:+.1%}" for gain in gains), "\n")


def default_learner(rig: Rig) -> None:
    _compared(rig, ["default"])


def _compared(rig: Rig, names: list[str]) -> list[dict[str, Scores]]:
    runs = []
    for seed in range(SEEDS):
        rig = cooling_loop(seed) if rig.inlet == "t_in" else rig
        earlier, test = hold_back(rig.healthy, 0.15)
        healthy = earlier if names == ["default"] else rig.healthy
        runs.append(compare_learners(healthy, test, names, trials=TRIALS, seed=seed, **rig.roles).scores[rig.inlet])

    def spread(name: str, metric: str) -> str:
        values = [getattr(run[name], metric) for run in runs]
        return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"

    rows = [(name, *(spread(name, metric) for metric in ("rmse", "mae", "r2"))) for name in names]
    table((rig.name, "RMSE (°C)", "MAE (°C)", "R²"), rows)
    return runs


def noisy(rig: Rig) -> list[tt.Log]:
    """Gaussian noise on every feature, whose standard deviation is 5% of that channel's range in training."""
    random = np.random.default_rng(0)
    spans = {name: np.ptp(np.concatenate([log[name] for log in rig.healthy])) for name in rig.roles["inputs"]}
    return [
        replace(log, columns={**log.columns, **{n: random.normal(log[n], 0.05 * span) for n, span in spans.items()}})
        for log in rig.later
    ]


def faults(rig: Rig) -> None:
    arms = {
        "Paper": (rig.paper, rig.later),
        "Paper, 5% input noise": (rig.paper, noisy(rig)),
        "Default": (rig.default, rig.later),
    }
    rows = [(name, *(_trials(rig, *arm, *fault) for arm in arms.values())) for name, fault in FAULTS.items()]
    rows.append(("No fault", *(_false_alarms(rig, *arm) for arm in arms.values())))
    rows.append(("RMSE (°C)", *(rig.error(*arm) for arm in arms.values())))
    table((rig.name, *arms), rows)


def _trials(rig: Rig, monitor: tt.Monitor, logs: list[tt.Log], kind: str, size: float, lasting_s: float) -> str:
    channels = [rig.inlet, rig.outlet] if kind == "overheat" else [rig.inlet]
    results = []
    for log in logs:
        for onset in np.linspace(0.1 * len(log), 0.75 * len(log), ONSETS // len(logs)).astype(int):
            stretch = Stretch(monitor, log.rows(slice(onset + round(lasting_s / PERIOD_S))), onset, len(results))
            results.append(stretch.trial(kind, channels, size))
    found = [result for result in results if result.answer != "missed"]
    if not found:
        return "0"
    wrong = sum(result.answer == "wrong" for result in found)
    return f"{len(found)} in {np.median([result.delay_s for result in found]):.3g} s" + f", {wrong} wrong" * (wrong > 0)


def _false_alarms(rig: Rig, monitor: tt.Monitor, logs: list[tt.Log]) -> str:
    events = [naming(monitor.diagnose(log).events, [rig.inlet]) for log in logs]
    alarmed = np.concatenate([in_alarm(log.time, each) for log, each in zip(logs, events, strict=True)])
    return f"{sum(map(len, events))} events, {alarmed.mean():.1%} of the time"


def reweighting(rig: Rig) -> None:
    first, rest = hold_back([rig.other], 0.8)
    row = (rig.error(rig.paper, rest), rig.error(tt.fit(first, base=rig.paper), rest))
    table(("RMSE (°C) on the other 80%", "As trained", "Re-weighted on 20%"), [(rig.name, *row)])


def second_level(rig: Rig) -> None:
    roles, rows = Roles((rig.inlet,)), []
    healthy, later = ([rows_of(log, roles) for log in logs] for logs in (rig.healthy, rig.later))
    for horizon_s in (1, 60):
        predictor, results = converter.fit(healthy, roles, horizon_s).predictor, []
        for log in later:
            origins = np.arange(len(log.time))
            predicted = predictor.predict(predictor.advance(predictor.start(), log, origins))
            results.append([outcomes(log, origins, predictor.leads, 1)[:, -1], predicted[:, -1], log.values])
        truth, *forecasts = np.concatenate(results, axis=1)
        rows.append((f"{rig.name}, {horizon_s} s ahead", *(score(truth, each).rmse for each in forecasts)))
    table(("RMSE (°C)", "Second level", "Last value"), rows)


def main(names: Sequence[str] = ()) -> None:
    folder = Path(os.environ.get("THERMOTWIN_DATA", "")) / "bmw-i3-heating"
    if not folder.is_dir():
        print(f"The car's tables are left out: there is no folder {folder}.\n")
    rigs = [cooling_loop(), *([car(folder)] if folder.is_dir() else [])]
    for experiment in (learners, default_learner, faults, reweighting, second_level):
        for rig in rigs if experiment.__name__ in names or not names else ():
            experiment(rig)


if __name__ == "__main__":
    main(sys.argv[1:])
