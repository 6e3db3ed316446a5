"""The asset file's devices, and where on a device each channel is found."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from thermotwin.core.settings import Flag, Name, Number, Positive, Seconds, Table, Whole

Address = Annotated[Whole, Field(ge=0, le=65535)]
Port = Annotated[Whole, Field(ge=1, le=65535)]
FilePath = Annotated[str, Field(max_length=4096, pattern=r"^[^\x00-\x1f\x7f]+$")]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]  # of the environment
Format = Literal["int16", "uint16", "int32", "uint32", "float32"]
ModbusTable = Literal["holding", "input", "coil", "discrete"]
WordOrder = Literal["big", "little"]


def _exact(topic: str) -> str:
    if "#" in topic or "+" in topic:
        raise ValueError("name one topic, without the wildcards # and +")
    return topic


Topic = Annotated[Name, AfterValidator(_exact)]


class Watchdog(Table):
    """The device's own timer, which drops its outputs when this address stops being written."""

    register_: Address = Field(alias="register")
    table: Literal["holding", "coil"] = "holding"
    value: Address | None = None  # None: a value that changes with every write
    timeout_s: Positive


class _Device(Table):
    missing: tuple[Number, ...] = ()
    stale_s: Positive | None = None


class ModbusDevice(_Device):
    unit_id: Annotated[Whole, Field(ge=0, le=255)] = 1
    timeout_s: Annotated[Number, Field(ge=0.01, le=60)] = 1.0
    word_order: WordOrder = "big"
    max_gap: Annotated[Whole, Field(ge=0, le=123)] = 0
    max_count: Annotated[Whole, Field(ge=2, le=125)] = 125
    write_singly: Flag = False
    watchdog: Watchdog | None = None


class ModbusTcp(ModbusDevice):
    type: Literal["modbus-tcp"]
    host: Name
    port: Port = 502


class ModbusRtu(ModbusDevice):
    type: Literal["modbus-rtu"]
    port: Name
    unit_id: Annotated[Whole, Field(ge=1, le=247)] = 1  # 0 would broadcast
    baudrate: Annotated[Whole, Field(ge=300, le=4_000_000)] = 19200
    parity: Literal["N", "E", "O"] = "N"
    stopbits: Literal[1, 2] = 1


class Mqtt(_Device):
    type: Literal["mqtt"]
    host: Name
    port: Port | None = None
    username_env: Variable | None = None
    password_env: Variable | None = None
    tls: Flag = False
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    publish: Topic | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.ca_file or self.cert_file or self.key_file) and not self.tls:
            raise ValueError("certificate files are given, so set tls = true")
        if self.password_env and not self.username_env:
            raise ValueError("password_env needs username_env")
        return self


class Replay(_Device):
    type: Literal["replay"]
    log: FilePath


class Simulated(_Device):
    type: Literal["simulated"]
    machine: Name
    seed: Annotated[Whole, Field(ge=0)] = 0


Device = Annotated[ModbusTcp | ModbusRtu | Mqtt | Replay | Simulated, Field(discriminator="type")]


class Wiring(Table):
    """A channel's place on its device, and how the raw value there becomes a reading."""

    device: Name | None = None
    register_: Address | None = Field(None, alias="register")  # Pydantic models have a method of that name
    table: ModbusTable = "holding"
    format: Format = "int16"
    word_order: WordOrder | None = None
    status_register: Address | None = None
    status_mask: Address = 0xFFFF
    cycle_s: Annotated[Seconds, Field(ge=0.1)] = 2.0
    topic: Topic | None = None
    field: Name | None = None
    time_field: Name | None = None
    column: Name | None = None
    scale: Number = 1.0
    offset: Number = 0.0
    missing: tuple[Number, ...] = ()

    @property
    def is_bit(self) -> bool:
        return self.table in ("coil", "discrete")

    @property
    def width(self) -> int:
        """How many addresses it takes."""
        return 2 if self.format.endswith("32") and not self.is_bit else 1

    def check_on(self, device: Device) -> None:
        """Raise ValueError unless these keys suit that kind of device."""
        kind = "modbus" if isinstance(device, ModbusDevice) else device.type
        own = _KEYS[kind]
        if foreign := self.model_fields_set & set().union(*_KEYS.values()) - own:
            raise ValueError(f"{min(foreign).rstrip('_')} means nothing on a {device.type} device")
        if self.scale == 0:
            raise ValueError("scale cannot be 0")
        if kind == "mqtt" and self.topic is None:
            raise ValueError("a channel on an mqtt device needs a topic")
        if kind == "modbus" and self.register_ is None:
            raise ValueError("a channel on a Modbus device needs a register")
        if (self.register_ or 0) + self.width > 65536:
            raise ValueError("a 32-bit value does not fit at the last register")


_KEYS = {
    "modbus": {"register_", "table", "format", "word_order", "status_register", "status_mask", "cycle_s"},
    "mqtt": {"topic", "field", "time_field"},
    "replay": {"column"},
    "simulated": {"column"},
}
