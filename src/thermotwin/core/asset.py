"""The asset file: one machine's channels, limits and devices, in TOML."""

import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, Strict, ValidationError, model_validator

from thermotwin.core.alarm import Priority
from thermotwin.core.errors import InputError
from thermotwin.core.heating import ControlSettings, InterlockSettings, LoopSettings, ProcessSettings
from thermotwin.core.names import known_unit
from thermotwin.core.roles import Roles
from thermotwin.core.settings import Flag, Name, Number, Positive, Range, Seconds, Table, Whole, problems_in, toml_text
from thermotwin.core.units import TEMPERATURE_SCALES
from thermotwin.core.wiring import Device, FilePath, Variable, Wiring

FORMAT_VERSION = 1
MOST_BYTES = 1 << 20

Role = Literal["temperature", "input", "watched", "heater", "current"]
_HEATER_KEYS = {"heats", "off", "setpoint", "setpoint_range", "process", "interlock", "loop", "cycle_s"}


def _usual_spelling(unit: str) -> str:
    """Or "degF" would be taken for a unit that needs no converting."""
    return known if (known := known_unit(unit)) in TEMPERATURE_SCALES else unit


class AlarmSettings(Table):
    """For a channel's limit alarms."""

    priority: Priority = "high"
    deadband: Annotated[Number, Field(ge=0)] | None = None
    on_delay_s: Seconds = 0.0
    off_delay_s: Seconds = 5.0


class Channel(Wiring):
    role: Role
    unit: Annotated[str, Field(max_length=40), AfterValidator(_usual_spelling)] = ""
    limit: Number | None = None
    low_limit: Number | None = None
    range: Range | None = None
    alarm: AlarmSettings = AlarmSettings()
    heats: Name | None = None
    off: Number | None = None
    setpoint: Number | None = None
    setpoint_range: Range | None = None
    process: ProcessSettings | None = None
    interlock: InterlockSettings = InterlockSettings()
    loop: LoopSettings = LoopSettings()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.role == "heater" and self.heats is None:
            raise ValueError('a heater needs heats = "NAME", the temperature channel of its zone')
        if self.role != "heater" and (stray := self.model_fields_set & _HEATER_KEYS):
            raise ValueError(f"{min(stray)} belongs on a channel whose role is heater")
        if self.limit is not None and self.low_limit is not None and self.low_limit >= self.limit:
            raise ValueError("low_limit must be below limit")
        return self


class Webhook(Table):
    url: Annotated[str, Field(pattern=r"^https?://[^\s@]+$")] | None = None
    url_env: Variable | None = None
    token_env: Variable | None = None
    priority: Priority = "low"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.url is None) == (self.url_env is None):
            raise ValueError("give either url or url_env")
        return self


class Asset(Table):
    """One machine. Roles and limits are enough for `fit`; `run` also needs each channel's device."""

    format_version: Annotated[Whole, Field(ge=1, le=FORMAT_VERSION)] = FORMAT_VERSION
    name: Name = "machine"
    period_s: Annotated[Number, Field(ge=0.01, le=86400)] = 1.0
    speed: Annotated[float, Strict(), Field(ge=0.001)] = 1.0
    model: FilePath | None = None
    retention_days: Positive | None = None
    hardware_cutout: Flag = False
    control: ControlSettings = ControlSettings()
    webhook: Webhook | None = None
    devices: dict[Name, Device] = Field(default_factory=dict)
    channels: Annotated[dict[Name, Channel], Field(min_length=1, max_length=1000)]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Asset":
        """Read an asset file. Files that it names are taken from its own folder."""
        try:
            with Path(path).open("rb") as file:
                content = file.read(MOST_BYTES + 1)
            if len(content) > MOST_BYTES:
                raise ValueError("it is larger than 1 MB")
            table = tomllib.loads(content.decode("utf-8-sig"))
        except OSError as error:
            raise InputError(f"Cannot read the asset file {path}: {error.strerror}. Check its path.") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not an asset file in UTF-8 TOML: {error}. See docs/asset-file.md.") from error
        return cls.from_table(table, str(path))._based_in(Path(path).resolve().parent)

    @classmethod
    def from_table(cls, table: dict[str, Any], source: str = "The asset") -> "Asset":
        """From the tables and keys of an asset file, as dictionaries."""
        version = table.get("format_version")
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(
                f"{source} has format_version {version}, and this thermotwin reads up to {FORMAT_VERSION}. "
                "Install a newer thermotwin."
            )
        try:
            return cls.model_validate(table)
        except ValidationError as error:
            raise InputError(f"{source} needs mending (see docs/asset-file.md):\n{problems_in(error)}") from None

    def to_table(self) -> dict[str, Any]:
        """The keys that were given, which `from_table` takes back."""
        table = self.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)
        table["channels"] = {name: {"role": keys["role"]} | keys for name, keys in table["channels"].items()}
        return {"format_version": FORMAT_VERSION} | table

    def to_toml(self) -> str:
        return toml_text(self.to_table())

    def named(self, role: Role) -> tuple[str, ...]:
        return tuple(name for name, channel in self.channels.items() if channel.role == role)

    def on(self, device: str) -> dict[str, Channel]:
        return {name: channel for name, channel in self.channels.items() if channel.device == device}

    @property
    def heaters(self) -> dict[str, str]:
        """Each heater's command, and its zone's sensor."""
        return {name: channel.heats for name, channel in self.channels.items() if channel.heats}

    @property
    def units(self) -> dict[str, str]:
        return {name: channel.unit for name, channel in self.channels.items() if channel.unit}

    @property
    def limits(self) -> dict[str, float]:
        """The high limits."""
        return {name: channel.limit for name, channel in self.channels.items() if channel.limit is not None}

    @property
    def roles(self) -> Roles:
        current = next(iter(self.named("current")), None)
        watched = self.named("watched")
        return Roles(self.named("temperature"), self.named("input"), watched, self.heaters, current, self.units)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.named("current")) > 1:
            raise ValueError("only one channel can have the role current: make the others watched")
        for name, channel in self.channels.items():
            try:
                self._check_links(channel)
            except ValueError as error:
                raise ValueError(f"channels.{name}: {error}") from None
        return self

    def _check_links(self, channel: Channel) -> None:
        if channel.heats and getattr(self.channels.get(channel.heats), "role", None) != "temperature":
            raise ValueError(f"it heats {channel.heats!r}, which is not a channel whose role is temperature")
        named = (*channel.loop.feedforward, *filter(None, [channel.loop.voltage]))
        if unknown := [name for name in named if name not in self.channels]:
            raise ValueError(f"its loop names {unknown[0]!r}, which is not a channel")
        if channel.device is None:
            return
        if channel.device not in self.devices:
            raise ValueError(f"its device {channel.device!r} has no [devices.{channel.device}] table")
        channel.check_on(self.devices[channel.device])

    def _based_in(self, folder: Path) -> "Asset":
        table = self.to_table()
        for keys in (table, *table.get("devices", {}).values()):
            for key in keys.keys() & {"model", "log", "ca_file", "cert_file", "key_file"}:
                keys[key] = str(folder / keys[key])
        return self.from_table(table)
