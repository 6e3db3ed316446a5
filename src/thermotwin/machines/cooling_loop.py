"""A simulated water-cooling loop of a train's traction converter.

Three heat capacities lie in a ring. With w the coolant's flow times its specific heat:

    C_plate  dT_plate/dt = losses − G (T_plate − T_out)
    C_outlet dT_out/dt   = G (T_plate − T_out) − w (T_out − T_in)
    C_cooler dT_in/dt    = w (T_out − T_in) − UA (T_in − T_ambient)

The constants are our own, sized for a 1.4 MW converter that is cooled by 100 L/min of water and glycol.
"""

import math
import random
from collections.abc import Mapping

import numpy as np

from thermotwin.machines.faults import SENSOR_FAULTS, FaultySensor, SensorFault
from thermotwin.machines.machine import Channel, check_fault
from thermotwin.machines.train import duty_cycle

PERIOD_S = 0.2
LIMITS_C = {"t_in": 60.0, "t_out": 65.0}
CHANNELS = (
    *(Channel(name, "temperature", "°C", limit) for name, limit in LIMITS_C.items()),
    Channel("power", "input", "kW"),
    Channel("fan_speed", "input", "%"),  # as commanded
    Channel("ambient", "input", "°C"),
    Channel("p_in", "watched", "kPa"),
    Channel("p_out", "watched", "kPa"),
)
EQUIPMENT_FAULTS = {
    "fan": "The radiator's fan stops",
    "clogged-radiator": "Dirt halves the radiator's heat transfer",
    "low-flow": "The pump delivers a tenth of its flow",
    "extra-losses": "The power modules lose 60% more",
}
SENSOR_FAULT_TEXTS = {
    "bias": "reads 5 °C too high",
    "drift": "drifts up by 5 °C every 10 min",
    "open": "is open, and reads 0",
    "intermittent": "reads 0 for 1 s in every 10 s",
    "noise": "picks up 5 °C of noise",
    "stuck": "keeps its last reading",
}
FAULTS = EQUIPMENT_FAULTS | {
    f"{kind}:{name}": f"{name} {SENSOR_FAULT_TEXTS[kind]}" for name in LIMITS_C for kind in SENSOR_FAULTS
}

C_PLATE, C_OUTLET, C_COOLER = 120.0, 60.0, 250.0  # kJ/K
PLATE_KW_K, FLOW_KW_K = 4.0, 6.1  # G, and w at full flow
STILL_AIR_KW_K, FAN_KW_K = 0.25, 1.9  # UA with the fan stopped, and what it adds at full speed
FAN_LOW, FAN_HIGH = 50.0, 100.0  # %
RAMP_S, SPIN_S = 4.0, 6.0  # time constants of the traction power, and of the fan and the pump
DERATE_FROM_C, DERATE_TO_C = 75.0, 90.0  # the converter protects itself: its power falls to zero between these
LONGEST_STEP_S = 1.0  # well below the fastest node's 6 s, so Euler's method is accurate
WARM_UP_S = 1200.0  # a log begins in the middle of service

# Standard deviation of each sensor's noise, and the decimals that it reports.
SENSORS = {
    "t_in": (0.04, 1),
    "t_out": (0.04, 1),
    "power": (3.0, 0),
    "fan_speed": (0.0, 0),
    "ambient": (0.04, 1),
    "p_in": (0.8, 1),
    "p_out": (0.5, 1),
}


def losses_kw(power_kw: float) -> float:
    """Gate drives and magnetics, switching (linear in the current) and conduction (its square)."""
    return 3.0 + 0.018 * power_kw + 7e-6 * power_kw**2


def radiator_kw_k(air: float, flow: float) -> float:
    """Forced convection grows as the 0.8th power of the air's speed. Both arguments are shares of the full flow."""
    return (STILL_AIR_KW_K + FAN_KW_K * air**0.8) * flow**0.2


def pressures_kpa(coolant_c: float, flow: float) -> tuple[float, float]:
    """At the converter's inlet and outlet. Warm coolant expands into the tank, and is thinner."""
    tank = 110.0 + 0.9 * (coolant_c - 20.0)
    friction = flow**1.75 * math.exp(-0.005 * (coolant_c - 40.0))
    return tank + 170.0 * friction, tank + 45.0 * friction


class CoolingLoop:
    """A `Machine` that follows its own timetable, and so takes no commands."""

    channels = CHANNELS
    faults: Mapping[str, str] = FAULTS

    def __init__(self, seed: int = 0, ambient_c: float = 28.0) -> None:
        self._noise = random.Random(f"noise {seed}")
        route = random.Random(f"route {seed}")
        self._mean_ambient_c, self._weather_phase = ambient_c, route.uniform(0, math.tau)
        self._stages = duty_cycle(route)
        self._time = self._stage_end = -WARM_UP_S
        self._demand_kw = self._power_kw = 0.0
        self._fan, self._air, self._flow = FAN_LOW, FAN_LOW / 100, 1.0
        self._plate_c = self._out_c = self._in_c = ambient_c + 12.0
        self._broken: set[str] = set()
        self._liars: dict[str, FaultySensor] = {}
        self.step({}, WARM_UP_S)

    @property
    def truth(self) -> dict[str, float]:
        return {"t_in": self._in_c, "t_out": self._out_c}

    def switch(self, fault: str, on: bool) -> None:
        check_fault(self, fault)
        if not on:
            self._broken.discard(fault)
            self._liars.pop(fault, None)
        elif fault in EQUIPMENT_FAULTS:
            self._broken.add(fault)
        elif fault not in self._liars:
            name, channel = fault.split(":")
            kind = next(kind for kind in SENSOR_FAULTS if kind == name)
            lie = SensorFault(kind, channel, self._time, span_s=10.0 if kind == "intermittent" else 600.0)
            self._liars[fault] = lie.start(self._noise.getrandbits(32))

    def step(self, commands: Mapping[str, float], dt_s: float) -> dict[str, float]:
        steps = math.ceil(dt_s / LONGEST_STEP_S)
        for _ in range(steps):
            self._operate(dt_s / steps)
            self._conduct(dt_s / steps)
        return self._read()

    @property
    def _ambient_c(self) -> float:
        """The train runs through warmer and cooler country."""
        return self._mean_ambient_c + 3.0 * math.sin(math.tau * self._time / 4700 + self._weather_phase)

    def _operate(self, dt_s: float) -> None:
        """The driver, and the control unit, which switches the fan by the coolant's rise across the converter."""
        self._time += dt_s
        if self._time >= self._stage_end:
            duration_s, self._demand_kw = next(self._stages)
            self._stage_end += duration_s
        allowed = min(1.0, max(0.0, (DERATE_TO_C - self._out_c) / (DERATE_TO_C - DERATE_FROM_C)))
        self._power_kw += (allowed * self._demand_kw - self._power_kw) * dt_s / RAMP_S

        rise_c = self._out_c - self._in_c
        if rise_c > 4.2 or self._out_c > 58.0:
            self._fan = FAN_HIGH
        elif rise_c < 3.0 and self._out_c < 54.0:
            self._fan = FAN_LOW
        self._air += ((0.0 if "fan" in self._broken else self._fan / 100) - self._air) * dt_s / SPIN_S
        self._flow += ((0.1 if "low-flow" in self._broken else 1.0) - self._flow) * dt_s / SPIN_S

    def _conduct(self, dt_s: float) -> None:
        losses = losses_kw(self._power_kw) * (1.6 if "extra-losses" in self._broken else 1.0)
        radiator = radiator_kw_k(self._air, self._flow) * (0.5 if "clogged-radiator" in self._broken else 1.0)
        absorbed = PLATE_KW_K * (self._plate_c - self._out_c)
        carried = FLOW_KW_K * self._flow * (self._out_c - self._in_c)
        rejected = radiator * (self._in_c - self._ambient_c)
        self._plate_c += (losses - absorbed) * dt_s / C_PLATE
        self._out_c += (absorbed - carried) * dt_s / C_OUTLET
        self._in_c += (carried - rejected) * dt_s / C_COOLER

    def _read(self) -> dict[str, float]:
        pressures = pressures_kpa((self._in_c + self._out_c) / 2, self._flow)
        true = (self._in_c, self._out_c, self._power_kw, self._fan, self._ambient_c, *pressures)
        readings = {
            name: self._noise.gauss(value, noise)
            for value, (name, (noise, _)) in zip(true, SENSORS.items(), strict=True)
        }
        readings["power"] = max(0.0, readings["power"])
        for liar in self._liars.values():
            name = liar.fault.channel
            readings[name] = float(liar.read(np.array([self._time]), np.array([readings[name]]))[0])
        return {name: round(value, SENSORS[name][1]) for name, value in readings.items()}
