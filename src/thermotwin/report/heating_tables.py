"""Tuning and closed-loop results as tables, for the terminal and the page, and as JSON."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from thermotwin.control.tuning import RULES, margins
from thermotwin.core.arrays import Floats
from thermotwin.core.asset import Asset
from thermotwin.report.cells import Table
from thermotwin.scenarios.compare import Outcome, last_s
from thermotwin.scenarios.loop import Run
from thermotwin.scenarios.tuning import Tuning


def _seconds(value: float) -> str:
    return f"{value:.0f}" if math.isfinite(value) else "never"


def gain_unit(asset: Asset, heater: str) -> str:
    """Such as "°C/V²"."""
    channel = asset.channels[heater]
    square = "²" if channel.process and channel.process.law == "square" else ""
    return f"{asset.channels[asset.heaters[heater]].unit}/{channel.unit or 'unit'}{square}"


def model_records(tuning: Tuning, checked: Floats | None) -> list[dict[str, Any]]:
    model = tuning.model
    return [
        {"heater": heater, "sensor": sensor, "rmse": model.rmse[zone], "held_back_rmse": model.held_back_rmse[zone]}
        | ({} if checked is None else {"check_rmse": checked[zone]})
        | tuning.settings[heater]
        for zone, (heater, sensor) in enumerate(model.heaters.items())
    ]


def model_table(tuning: Tuning, checked: Floats | None = None) -> Table:
    errors = {"rmse": "RMSE", "held_back_rmse": "held back"} | ({} if checked is None else {"check_rmse": "other log"})
    rows = [
        (
            f"{record['heater']} → {record['sensor']}",
            f"{record['process']['gain']:.3g} {gain_unit(tuning.asset, record['heater'])}",
            *(float(record["process"][key]) for key in ("time_constant", "delay", "lag", "ambient")),
            *(f"{record[key]:.2f}" for key in errors),
        )
        for record in model_records(tuning, checked)
    ]
    return Table(("zone", "gain", "time constant, s", "delay, s", "lag, s", "ambient", *errors.values()), rows)


def pid_note(tuning: Tuning) -> str:
    square = any(zone.law == "square" for zone in tuning.model.network.zones)
    acts = "the command's square, where heat goes as that" if square else "the command"
    return f"PID settings for a period of {tuning.asset.period_s:g} s; kp is per degree, and acts on {acts}"


def pid_records(tuning: Tuning) -> list[dict[str, Any]]:
    records, period_s = [], tuning.asset.period_s
    for heater, process in tuning.model.processes.items():
        for rule, settings in RULES.items():
            gains = settings(process, period_s)
            found = margins(process, gains, period_s)
            records.append(
                {"heater": heater, "rule": rule, **asdict(gains), "margins": asdict(found), "stable": found.stable}
            )
    return records


def pid_table(tuning: Tuning) -> Table:
    def verdict(record: Mapping[str, Any]) -> str:
        return "UNSTABLE" if not record["stable"] else "robust" if record["margins"]["sensitivity"] <= 2 else "rings"

    rows = [
        (
            *(record[key] for key in ("heater", "rule", "kp", "ti_s", "td_s")),
            *record["margins"].values(),
            verdict(record),
        )
        for record in pid_records(tuning)
    ]
    return Table(
        ("heater", "rule", "kp", "ti, s", "td, s", "gain margin", "phase margin, °", "peak sensitivity", ""), rows
    )


def outcome_records(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    return [
        {"controller": each.controller, "steps": [asdict(step) for step in each.steps], "chatter": each.chatter}
        | {"pid_share": each.pid_share, "trip": each.run.trip and asdict(each.run.trip)}
        for each in outcomes
    ]


def outcome_table(outcomes: Sequence[Outcome]) -> Table:
    """The first row is what no controller can beat."""
    steps = outcomes[0].steps
    rows: list[Sequence[object]] = [("full heat, or none", *(_seconds(step.limit_s) for step in steps), "", "", "")]
    for each in outcomes:
        share = "" if each.pid_share is None else f"PID's share {each.pid_share:.0%}"
        rows.append(
            (
                each.controller,
                *(_seconds(step.settling_s) for step in each.steps),
                f"{max(step.overshoot for step in each.steps):.2f}",
                f"{each.chatter:.2f}",
                f"tripped: {each.run.trip.kind}" if each.run.trip else share,
            )
        )
    settling = (f"s to {step.setpoint:g}" for step in steps)
    return Table(("controller", *settling, "overshoot", "chatter", ""), rows)


def run_records(run: Run, heaters: Mapping[str, str], band: float) -> list[dict[str, Any]]:
    records = []
    for heater, sensor in heaters.items():
        values, setpoint = run.temperatures[sensor], run.setpoints[heater][-1]
        period_s = run.time[-1] / max(len(run.time) - 1, 1)
        records.append(
            {"heater": heater, "sensor": sensor, "setpoint": setpoint}
            | {"settling_s": last_s(~(np.abs(values - setpoint) <= band), period_s)}
            | {"lowest": values.min(), "highest": values.max(), "last": values[-1]}
            | {"last_command": run.commands[heater][-1]}
        )
    return records


def run_table(run: Run, heaters: Mapping[str, str], band: float) -> Table:
    rows = [
        (
            f"{record['heater']} → {record['sensor']}",
            *(
                (f"{record['setpoint']:g}", _seconds(record["settling_s"]))
                if np.isfinite(record["setpoint"])
                else ("", "")
            ),
            *(f"{record[key]:.1f}" for key in ("lowest", "highest", "last", "last_command")),
        )
        for record in run_records(run, heaters, band)
    ]
    return Table(("zone", "set point", "settles, s", "lowest", "highest", "last", "last command"), rows)
