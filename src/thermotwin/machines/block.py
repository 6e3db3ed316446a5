"""A simulated aluminium block of 2 × 4 heated zones, sized after the heater paper's rig.

With 15 V on every heater it draws 3.4 A, and settles about 90 °C over ambient with a time constant of 2150 s.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.machines.machine import Channel, Drive, check_fault

ZONES = 8
SENSORS = tuple(f"t{zone}" for zone in range(1, ZONES + 1))
HEATERS = {f"u{zone}": f"t{zone}" for zone in range(1, ZONES + 1)}
CURRENT = "bus_a"
FULL_V, LIMIT_C = 25.0, 150.0
WORKPIECE_W = 4.0

# Zones 1 and 2 are the first row, 3 and 4 the second, and so on. Conductances are in W/K.
_ACROSS_W_K, _ALONG_W_K, _LOSS_W_K = 4.0, 16.0, 0.071
_FAULTS = {
    "open": (HEATERS, "the relay of {} is open: no heat and no current"),
    "shorted": (HEATERS, "the switch of {} is shorted: full heat, whatever the command"),
    "workpiece": (SENSORS, f"a cold workpiece draws {WORKPIECE_W:g} W from the zone of {{}}"),
    "detached": (SENSORS, "{} has fallen out of the block and cools to ambient"),
    "dead": (SENSORS, "{} reads 0"),
}
_DETACHED_LAG_S = 30.0


def _settings(zone: int) -> dict[str, Any]:
    """The model and interlock numbers of a zone whose parts all have their nominal values."""
    links = {zone ^ 1: _ACROSS_W_K, zone - 2: _ALONG_W_K, zone + 2: _ALONG_W_K}
    coupling = {f"u{other + 1}": round(w_k / _LOSS_W_K) for other, w_k in links.items() if 0 <= other < ZONES}
    process = {"gain": 0.4, "time_constant": 2150, "delay": 2.5, "lag": 7.5, "ambient": 30, "law": "square"}
    interlock = {"group": "block", "window_s": 110, "coast_s": 45, "idle_window_s": 1300, "fastest_per_s": 1}
    return {"process": process | {"coupling": coupling}, "interlock": interlock}


class Block:
    """Each zone is a heater cartridge, its share of the metal, and a sensor that lags the metal.

    `build` picks one block from a production run, whose parts differ by their tolerances; `seed` picks the noise.
    Faults are named KIND:CHANNEL, such as "open:u3".
    """

    channels = (
        *(Channel(name, "temperature", "°C", limit=LIMIT_C) for name in SENSORS),
        *(
            Channel(name, "heater", "V", heats=sensor, range=(0.0, FULL_V), settings=_settings(zone))
            for zone, (name, sensor) in enumerate(HEATERS.items())
        ),
        Channel(CURRENT, "current", "A"),
    )
    faults: Mapping[str, str] = {
        f"{kind}:{name}": text.format(name) for kind, (names, text) in _FAULTS.items() for name in names
    }

    def __init__(self, seed: int = 0, *, build: int = 0, ambient_c: float = 30.0, start_c: float | None = None) -> None:
        parts = np.random.default_rng([build, 0])
        self.ambient_c = ambient_c
        self.load_w = np.zeros(ZONES)  # heat drawn from each zone, besides a workpiece fault's
        self._noise = np.random.default_rng([seed, 1])
        self._ohms = 35.3 * parts.uniform(0.97, 1.03, ZONES)
        self._offsets_c = parts.uniform(-0.1, 0.1, ZONES)
        self._rates = _rates(parts)
        self._dt_s, self._transition = 0.0, np.eye(3 * ZONES, 6 * ZONES)
        self._nodes_c = np.full(3 * ZONES, float(ambient_c if start_c is None else start_c))
        self._loose_c = self._nodes_c[-ZONES:].copy()
        self._volts = np.zeros(ZONES)
        self._on = {kind: np.zeros(ZONES, dtype=bool) for kind in _FAULTS}

    @property
    def truth(self) -> dict[str, float]:
        return dict(zip(SENSORS, self._nodes_c[-ZONES:].tolist(), strict=True))

    def switch(self, fault: str, on: bool) -> None:
        check_fault(self, fault)
        kind, name = fault.split(":")
        self._on[kind][list(_FAULTS[kind][0]).index(name)] = on

    def step(self, commands: Mapping[str, float], dt_s: float) -> dict[str, float]:
        asked = [commands.get(name, held) for name, held in zip(HEATERS, self._volts, strict=True)]
        self._volts = np.fmin(np.fmax(asked, 0.0), FULL_V).round(2)
        volts = np.where(self._on["shorted"], FULL_V, self._volts) * ~self._on["open"]
        if dt_s > 0:
            self._advance(volts**2 / self._ohms, dt_s)
        sensed = self._loose_c + self._offsets_c + self._noise.normal(0, 0.03, ZONES)
        amperes = (volts / self._ohms).sum() + self._noise.normal(0, 0.03)
        values = [*(sensed.round(1) * ~self._on["dead"]).tolist(), *self._volts.tolist(), round(float(amperes), 2)]
        return {channel.name: value for channel, value in zip(self.channels, values, strict=True)}

    def _advance(self, heat_w: Floats, dt_s: float) -> None:
        if dt_s != self._dt_s:
            from scipy.linalg import expm

            self._dt_s, self._transition = dt_s, expm(self._rates * dt_s)[: 3 * ZONES]
        drawn_w = self.load_w + WORKPIECE_W * self._on["workpiece"]
        causes = [heat_w, drawn_w, np.full(ZONES, self.ambient_c)]
        self._nodes_c = self._transition @ np.concatenate([self._nodes_c, *causes])
        cooled = self.ambient_c + (self._loose_c - self.ambient_c) * np.exp(-dt_s / _DETACHED_LAG_S)
        self._loose_c = np.where(self._on["detached"], cooled, self._nodes_c[-ZONES:])


def _rates(parts: np.random.Generator) -> Floats:
    """d/dt of (cartridges, metal, sensors, heat in, heat drawn, ambient); the last three are held over a step."""
    cartridge, metal, sensor, heat, drawn, ambient = np.arange(6 * ZONES).reshape(6, ZONES)
    flows = np.zeros((6 * ZONES, 6 * ZONES))

    def conduct(one: np.ndarray, other: np.ndarray, w_per_k: float, tolerance: float) -> None:
        conductance = w_per_k * parts.uniform(1 - tolerance, 1 + tolerance, len(one))
        for here, there in ((one, other), (other, one)):
            flows[here, there] += conductance
            flows[here, here] -= conductance

    conduct(cartridge, metal, 0.65, 0.25)
    conduct(metal[0::2], metal[1::2], _ACROSS_W_K, 0.2)
    conduct(metal[:-2], metal[2:], _ALONG_W_K, 0.2)
    conduct(metal, ambient, _LOSS_W_K, 0.15)
    flows[cartridge, heat], flows[metal, drawn] = 1, -1

    rates = np.zeros_like(flows)
    rates[cartridge] = flows[cartridge] / 4.0  # J/K
    rates[metal] = flows[metal] / (149 * parts.uniform(0.95, 1.05, (ZONES, 1)))
    rates[sensor, metal] = 1 / parts.uniform(3, 5, ZONES)
    rates[sensor, sensor] = -rates[sensor, metal]
    return rates


def steady(volts: float) -> Drive:
    """The paper's step test: one voltage on every heater."""
    return lambda time_s, readings: dict.fromkeys(HEATERS, volts)


def commissioning(seed: int = 0, hold_s: float = 120.0, low_v: float = 0.0, high_v: float = 22.0) -> Drive:
    """Each heater gets its own random voltage every `hold_s`, which shows what each one does to every zone."""

    def drive(time_s: float, readings: Mapping[str, float]) -> dict[str, float]:
        levels = np.random.default_rng([seed, 2, int(time_s // hold_s)]).uniform(low_v, high_v, ZONES)
        return dict(zip(HEATERS, levels.tolist(), strict=True))

    return drive
