"""Small heated assets, and a loop in which a test can tamper with the readings."""

import numpy as np

from thermotwin.core.asset import Asset
from thermotwin.scenarios.plants import machine_of

HOT_END = {"gain": 4.0, "time_constant": 150.0, "delay": 3.0, "lag": 2.0, "ambient": 25.0}


def oven(process=HOT_END, *, limit=280.0, unit="°C", channels=None, control=None, period_s=1.0, **heater):
    """One zone: heater u, from 0 to 100, and sensor t."""
    zone = {"role": "heater", "heats": "t", "range": (0, 100), "off": 0} | ({"process": process} if process else {})
    tables = {"t": {"role": "temperature", "unit": unit, "limit": limit}, "u": zone | heater} | (channels or {})
    return Asset.from_table({"period_s": period_s, "control": control or {}, "channels": tables})


def drive(period, seconds, machine=None, tamper=lambda time, readings: readings):
    """Returns the true temperatures and the commands, as rows × zones. The machine can be driven on afterwards."""
    machine, dt_s = machine or machine_of(period.asset, seed=0), period.asset.period_s
    readings, true, commands = machine.step({}, 0), [], []
    for row in range(round(seconds / dt_s)):
        sent = period.step(dt_s, tamper(row * dt_s, readings))
        true.append(list(machine.truth.values()))
        commands.append(list(sent.values()))
        readings = machine.step(sent, dt_s)
    return np.array(true), np.array(commands)
