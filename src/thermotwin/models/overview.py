"""A log at a glance: how it was read, its timing, and each channel's range and suggested role."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from thermotwin.core.log import Log
from thermotwin.core.roles import Roles

GAP_STEPS = 5  # a step longer than this many usual ones is a gap


def usual_step_s(log: Log) -> float | None:
    steps = np.diff(log.time)
    return float(f"{np.median(steps[steps > 0]):.4g}") if (steps > 0).any() else None


def role_names(roles: Roles) -> dict[str, str]:
    """Each channel's role, as an asset file spells it."""
    named = {
        "temperature": roles.temperatures,
        "input": roles.inputs,
        "heater": roles.heaters,
        "watched": roles.watched,
        "current": filter(None, [roles.current]),
    }
    return {name: role for role, names in named.items() for name in names}


def overview(log: Log, roles: Roles | None) -> dict[str, Any]:
    """As plain values, ready for JSON."""
    steps, step_s = np.diff(log.time), usual_step_s(log)
    given = role_names(roles) if roles else {}
    channels = [
        {
            "name": name,
            "unit": log.units.get(name, ""),
            "role": given.get(name),
            "reason": roles.reasons.get(name, "") if roles else "",
            "readings": int(np.count_nonzero(~np.isnan(values))),
            "low": float(np.fmin.reduce(values)),
            "mean": float(np.nanmean(values)) if np.isfinite(values).any() else np.nan,
            "high": float(np.fmax.reduce(values)),
            "states": log.states.get(name, ()),
        }
        for name, values in log.columns.items()
    ]
    return {
        "source": log.source,
        "rows": len(log),
        "start": log.clock.text(log.time[0]),
        "end": log.clock.text(log.time[-1]),
        "duration_s": round(float(log.time[-1] - log.time[0]), 6),
        "step_s": step_s,
        "gaps": int(np.count_nonzero(steps > GAP_STEPS * (step_s or np.inf))),
        "steps_back": int(np.count_nonzero(steps < 0)),
        "repeated_times": int(np.count_nonzero(steps == 0)),
        "decisions": [asdict(decision) for decision in log.decisions],
        "channels": channels,
    }


def asset_table(name: str, log: Log, roles: Roles, limits: Mapping[str, float]) -> dict[str, Any]:
    """The tables and keys of an asset file for the machine that wrote this log."""
    limits = {log.channel(channel): limit for channel, limit in limits.items()}
    named = role_names(roles)
    channels = {}
    for channel in named | limits:
        keys = {
            "role": named.get(channel, "watched"),
            "unit": log.units.get(channel),
            "limit": limits.get(channel),
            "heats": roles.heaters.get(channel),
        }
        channels[channel] = {key: value for key, value in keys.items() if value is not None}
    return {"name": name, "period_s": min(max(usual_step_s(log) or 1.0, 0.01), 86400.0), "channels": channels}
