"""A simulated auxiliary inverter of a metro train: 1500 V DC in, 380 V three-phase and a battery charger out.

Its bridge loses heat with the output current, and its input stage with the square of the line current. When the line
voltage sags, the same load draws more current while the fan is slowed, so the inverter runs hotter than usual.
The constants are plausible for a 120 kVA unit; they are not measurements of one.
"""

import math
from collections.abc import Mapping

import numpy as np

from thermotwin.machines.machine import Channel, check_fault

LINE_V, SAGGED_V, OUTPUT_V, BATTERY_V = 1500.0, 1050.0, 380.0, 110.0
LOW_V = 1200.0  # below this the inverter flags a low voltage and slows its fan
LOW_VOLTAGE = f"line_v < {LOW_V:g}"  # the rare condition, as `--rare` takes it
LONGEST_STEP_S = 5.0

# The range of seconds for which each switch stays off, and on.
_SPELLS_S = {
    "sag": ((5400, 12600), (300, 720)),
    "cooling": ((240, 900), (300, 1200)),
    "compressor": ((300, 600), (60, 180)),
    "moving": ((25, 50), (80, 160)),
}
_TEMPERATURES = {"inverter_temp": 105.0, "heatsink_temp": 90.0, "transformer_temp": 130.0, "battery_temp": 55.0}
_INPUTS = {"ambient_temp": "°C", "line_v": "V", "line_a": "A", "output_power": "kW", "charger_a": "A", "fan_mode": ""}
_WATCHED = {
    **{f"phase_{phase}_a": "A" for phase in "uvw"},
    **{f"phase_{phase}_v": "V" for phase in "uvw"},
    "link_v": "V",
    "frequency": "Hz",
    "power_factor": "",
    "battery_v": "V",
    "cooling_mode": "",
    "compressor_on": "",
    "low_voltage": "",
    "life_signal": "",
}


def heat_w(phase_a: float, line_a: float, link_v: float) -> float:
    """Conduction and switching losses of the bridge, and the resistive loss of the input stage."""
    return 3 * (0.9 * phase_a + 0.004 * phase_a**2) + 1.5 * phase_a * link_v / LINE_V + 0.09 * line_a**2


class Inverter:
    """It follows a duty of its own, which the seed picks, and takes no commands."""

    channels = (
        *(Channel(name, "temperature", "°C", limit=limit) for name, limit in _TEMPERATURES.items()),
        *(Channel(name, "input", unit) for name, unit in _INPUTS.items()),
        *(Channel(name, "watched", unit) for name, unit in _WATCHED.items()),
    )
    faults: Mapping[str, str] = {
        "fan": "the fan has stopped",
        "filter": "the air filter is clogged, and lets half of the air through",
        "low-voltage": "the line voltage sags, and stays low",
    }

    def __init__(self, seed: int = 0) -> None:
        self._duty, self._noise = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
        self._time_s = 0.0
        self._on = dict.fromkeys([*_SPELLS_S, *self.faults], False)
        self._due_s = {name: self._duty.uniform(*off) / 2 for name, (off, _) in _SPELLS_S.items()}
        self._cooling_mode, self._sagged_v = 1, SAGGED_V
        self._ripple = np.zeros(3)  # slow random swings of the line voltage, the load and the charger, of unit size
        self._celsius = dict(zip(_TEMPERATURES, (45.0, 38.0, 55.0, 27.0), strict=True))

    @property
    def truth(self) -> dict[str, float]:
        return dict(self._celsius)

    def switch(self, fault: str, on: bool) -> None:
        check_fault(self, fault)
        self._on[fault] = on

    def step(self, commands: Mapping[str, float], dt_s: float) -> dict[str, float]:
        steps = math.ceil(dt_s / LONGEST_STEP_S)
        for _ in range(steps):
            self._follow_duty(dt_s / steps)
            self._warm(self._operation(), dt_s / steps)
        exact = self._celsius | self._operation()
        noise = self._noise.normal(size=len(self.channels)).tolist()
        return {
            channel.name: _read(channel, exact[channel.name], z)
            for channel, z in zip(self.channels, noise, strict=True)
        }

    def _follow_duty(self, dt_s: float) -> None:
        self._time_s += dt_s
        for name, spells_s in _SPELLS_S.items():
            if self._time_s >= self._due_s[name]:
                self._on[name] = not self._on[name]
                self._due_s[name] += self._duty.uniform(*spells_s[self._on[name]])
                if name == "cooling":
                    self._cooling_mode = int(self._duty.integers(1, 3))
                elif name == "sag":
                    self._sagged_v = SAGGED_V + self._duty.uniform(-60, 60)
        kept = np.exp(-dt_s / np.array([60.0, 300.0, 1800.0]))
        self._ripple = kept * self._ripple + np.sqrt(1 - kept**2) * self._duty.normal(size=3)

    def _operation(self) -> dict[str, float]:
        """Every channel but the four temperatures, free of noise."""
        line, load, charger = self._ripple.tolist()
        sagging = self._on["sag"] or self._on["low-voltage"]
        line_v = (self._sagged_v if sagging else LINE_V) + 25 * line - 40 * self._on["moving"]
        cooling_mode = self._cooling_mode * self._on["cooling"]
        output_kw = 35 + 4 * load + 24 * cooling_mode + 14 * self._on["compressor"]
        charger_a = max(40 + 12 * charger, 0)
        power_factor = 0.92 - 0.03 * cooling_mode - 0.04 * self._on["compressor"]
        phase_a = 1000 * output_kw / (math.sqrt(3) * OUTPUT_V * power_factor)
        line_a = (1000 * output_kw + BATTERY_V * charger_a) / (0.95 * line_v)
        return {
            "ambient_temp": 24 - 5 * math.cos(2 * math.pi * self._time_s / 86400),
            "line_v": line_v,
            "line_a": line_a,
            "output_power": output_kw,
            "charger_a": charger_a,
            "fan_mode": 1 if line_v < LOW_V else 2,
            **{f"phase_{phase}_a": share * phase_a for phase, share in zip("uvw", (1.03, 1, 0.97), strict=True)},
            **{f"phase_{phase}_v": OUTPUT_V / math.sqrt(3) - 0.01 * phase_a for phase in "uvw"},
            "link_v": line_v - 0.15 * line_a,
            "frequency": 50.0,
            "power_factor": power_factor,
            "battery_v": BATTERY_V + 0.05 * charger_a,
            "cooling_mode": cooling_mode,
            "compressor_on": self._on["compressor"],
            "low_voltage": line_v < LOW_V,
            "life_signal": round(self._time_s) % 256,
        }

    def _warm(self, now: dict[str, float], dt_s: float) -> None:
        """Each part relaxes towards what cools it, plus its heat times its thermal resistance."""
        air = 0.0 if self._on["fan"] else now["fan_mode"] / 2 * (0.5 if self._on["filter"] else 1)
        cooling = 0.15 + 0.85 * air**0.8  # conductance, as a share of that at full flow
        bridge_w = heat_w(now["phase_v_a"], now["line_a"], now["link_v"])
        transformer_w = 400 + 0.05 * now["phase_v_a"] ** 2
        settling = {  # the temperature that it tends to, and its time constant in seconds
            "inverter_temp": (self._celsius["heatsink_temp"] + 0.011 * bridge_w, 45),
            "heatsink_temp": (now["ambient_temp"] + 0.024 * bridge_w / cooling, 420 / cooling),
            "transformer_temp": (now["ambient_temp"] + 0.035 * transformer_w / cooling, 2400 / cooling),
            "battery_temp": (now["ambient_temp"] + 0.003 * now["charger_a"] ** 2, 3600),
        }
        for name, (final_c, time_constant_s) in settling.items():
            self._celsius[name] += (final_c - self._celsius[name]) * -math.expm1(-dt_s / time_constant_s)


def _read(channel: Channel, exact: float, noise: float) -> float:
    """Temperatures come in tenths of a degree, other measurements with 0.5% of noise, and states exactly."""
    if channel.unit == "°C":
        return round(exact + 0.05 * noise, 1)
    return round(exact * (1 + 0.005 * noise), 2) if channel.unit else round(float(exact), 2)
