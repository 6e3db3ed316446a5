"""Moving a model between real units of one type."""

from dataclasses import replace

import numpy as np
import pytest

import thermotwin as tt

INVERTERS = [f"pv-inverters/INVERTER_{unit}_2025-04-04_2025-04-05.csv" for unit in ("02", "03")]
TURBINES = [f"edp-wind/Turbine_id{unit}_training.csv" for unit in ("T01", "T06")]
SOLAR = {"temperatures": ["INVTemp(℃)", "AMTemp1(℃)", "BTTemp(℃)", "AMTemp2(℃)"], "inputs": ["Pac(W)"]}


def error(monitor, log):
    """The geometric mean over up to five sensors of a stand-in's RMS error, with its sensor dead throughout."""
    errors = []
    for name in monitor.roles.temperatures[:: 1 + len(monitor.roles.temperatures) // 5]:
        dead = replace(log, columns={**log.columns, log.channel(name): np.full(len(log), np.nan)})
        errors.append(np.sqrt(np.nanmean((monitor.diagnose(dead).estimates[name] - log[name]) ** 2)))
    return round(float(np.exp(np.mean(np.log(errors)))), 3)


@pytest.mark.parametrize(("files", "roles"), [(INVERTERS, SOLAR), (TURBINES, {})], ids=["inverter", "turbine"])
def test_a_moved_model_beats_the_old_one_and_one_from_the_short_log_alone(public_data, files, roles):
    old, new = (tt.read(public_data / name) for name in files)
    short, rest = new.rows(slice(len(new) // 5)), new.rows(slice(len(new) // 5, None))
    base = tt.fit(old, **roles)
    alone = tt.fit(short, temperatures=base.roles.temperatures, inputs=base.roles.inputs)
    errors = [error(monitor, rest) for monitor in (tt.fit(short, base=base, changed=True), base, alone)]
    print("moved, as it was, from the short log alone:", errors)
    assert errors[0] < min(errors[1:])
