"""What a channel's name and unit suggest that it is."""

import re
from typing import Literal

from thermotwin.core.names import is_temperature, split_unit, words

Meaning = Literal["temperature", "ambient", "heater", "load", "measurement", "unknown", "other"]


def _any_of(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


_LABEL = _any_of("label|anomaly|changepoint|fault|faults|failure|alarm|alarms|alert|warn|warning|error|truth|quality")
_BOOKKEEPING = _any_of(
    "index|idx|row|record|scan|sweep|samples?|seq|sequence|no|nr|unnamed|serial|checksum|crc|debug|version|code|id"
    "|count|counter|cnt|total|today|odometer|uptime|timestamp|time|date|day|month|year|hour|elapsed|latitude|longitude"
    "|lat|lon|rssi"
)
_SET_POINT = _any_of(r"t?sp|sv$|set|tset|setpoint|setpt|target|requested|desired|limit|soll\w*|consigne|consigna")
_DERIVED = _any_of(
    "dew|dewpt|dewpoint|taupunkt|heat index|std|stdev|stddev|sd|delta|diff|difference|estimate|estimated"
)
_AMBIENT = _any_of(
    r"t?amb|ambient\w*|ambiante?|outside|outdoor|oat|room|weather|umgebung\w*|au(?:ss|ß)en\w*|exterieure?|exterior"
    r"|esterna|buiten\w*|ute\w*|环境\w*|外気\w*|室温"
)
_HEATER = re.compile(
    r"^(?:heater|heat|htr|heizung|q|u|ssr|mv|op)(?: (?:power|output|command|cmd|duty|pwm|voltage))? (\d+)\b"
)
_LOAD = _any_of(
    r"power|pwr|p[ad]c|\w*load|loss|losses|current|i[ad]c|amps?|torque|speed|velocity|rpm|duty|pwm|throttle|irrad\w*|heater"
    r"|heating|fan|pump|valve|command|cmd|\w*leistung|\w*strom|drehzahl|puissance|courant|vitesse|potencia|corriente"
)
_LOAD_UNIT = re.compile(r"[kM]?(?:W|VA|A)|Nm|rpm|1/min|km/h|mph|m/s|W/m\^?2", re.I)
_MEASUREMENT = _any_of(
    r"press\w*|\w*druck|flow\w*|vib\w*|accelerometer\w*|humid\w*|rh|\w*feuchte|level|batt|p (?:in|out)|volt\w*"
)
_MEASUREMENT_UNIT = re.compile(r"[hkMm]?(?:Pa|bar)|psi[ag]?|[gl]pm|(?:l|m3|kg)/\w+|% ?r\.?[hf]\.?", re.I)
_CURRENT = _any_of("(?:bus|total|heaters?|supply) (?:current|a|amps)|(?:i|current) (?:bus|total)|current$")
_STATISTICS = ("avg|ave|average|mean", "last|inst", "max|maximum", "min|minimum")  # the best stand-in first


def meaning_of(name: str, unit: str) -> tuple[Meaning, str]:
    """What the channel is, and why we think so."""
    said = words(split_unit(name)[0])
    thermal = is_temperature(name, unit)
    if _LABEL.search(said):
        return "other", "a label or an alarm"
    if _SET_POINT.search(said if thermal else words(name)):
        return "other", "a set point"
    if _DERIVED.search(said):
        return "other", "worked out from other channels"
    if _AMBIENT.search(said) and (thermal or not (unit or _LOAD.search(said) or _MEASUREMENT.search(said))):
        return "ambient", "the surroundings' temperature, which is a cause"
    if thermal:
        return "temperature", f"its unit is {unit}" if unit else "named like a temperature"
    if _HEATER.match(said) and not _CURRENT.search(said) and unit != "A":
        return "heater", "named like a heater's command"
    if _LOAD_UNIT.fullmatch(unit) or (_LOAD.search(said) and not re.search("[AW]h$", unit)):
        return "load", "a load or a command, by its " + ("name" if _LOAD.search(said) else "unit")
    if _BOOKKEEPING.search(said) or not said or re.search("[AW]h$", unit):
        return "other", "a counter, a clock or an identifier"
    if _MEASUREMENT_UNIT.fullmatch(unit) or _MEASUREMENT.search(said):
        return "measurement", "a measurement that is no temperature"
    return "unknown", "its name says nothing"


def is_bus_current(name: str, unit: str) -> bool:
    return unit == "A" or bool(_CURRENT.search(words(name)))


def zone_of(name: str) -> int | None:
    """The number in 'Heater 2 (%)' or 't2'."""
    numbers = re.findall(r"\b\d+\b", words(split_unit(name)[0]))
    return int(numbers[0]) if len(numbers) == 1 else None


def statistic_of(name: str) -> tuple[str, int] | None:
    """For 'Ch3 Min' and the like: the sensor's name, and how poor a stand-in for its reading this statistic is."""
    for rank, pattern in enumerate(_STATISTICS):
        sensor, count = _any_of(pattern).subn("", words(split_unit(name)[0]))
        if count:
            return " ".join(sensor.split()), rank
    return None
