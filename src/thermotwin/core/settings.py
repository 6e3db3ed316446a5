"""What every table of a settings file shares: strict keys, messages that name the key, and TOML text."""

import json
import os
import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, Strict, ValidationError

from thermotwin.core.errors import InputError

SMALLEST = 1e-15  # of what is squared and divided by
MOST_PROBLEMS_SHOWN = 8


def _ascending(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[1] - pair[0] < SMALLEST:
        raise ValueError("write [lowest, highest], with the first below the second")
    return pair


def _divisible(number: float) -> float:
    if number < SMALLEST:
        raise ValueError(f"it must be at least {SMALLEST:g}")
    return number


# Strict, so that `true` and "150" are not taken for numbers.
Number = Annotated[float, Strict(), Field(ge=-1e15, le=1e15)]
Positive = Annotated[Number, Field(gt=0), AfterValidator(_divisible)]
Seconds = Annotated[Number, Field(ge=0, le=1e8)]
Whole = Annotated[int, Strict()]
Flag = Annotated[bool, Strict()]
Range = Annotated[tuple[Number, Number], AfterValidator(_ascending)]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f]+$")]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def problems_in(error: ValidationError) -> str:
    """One line for each mistake, beginning with the dotted key."""
    lines = []
    for problem in error.errors()[:MOST_PROBLEMS_SHOWN]:
        path = [str(part) for part in problem["loc"]]
        if path[:1] == ["devices"]:
            del path[2:3]  # Pydantic puts the device's type here, which the file does not
        message = {
            "extra_forbidden": "unknown key; check its spelling and which table it is under",
            "missing": "this key is required",
            "union_tag_not_found": "the key 'type' is required",
        }.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        lines.append(f"  {'.'.join(path)}: {message}" if path else f"  {message}")
    return "\n".join(lines)


def secret(variable: str) -> str:
    if not (value := os.environ.get(variable)):
        raise InputError(f"The asset file takes a secret from the environment variable {variable}. Set it.")
    return value


def toml_text(table: dict[str, Any]) -> str:
    return "\n".join(_lines(table, ())).lstrip("\n") + "\n"


def _lines(table: dict[str, Any], path: tuple[str, ...]) -> Iterator[str]:
    plain = {key: value for key, value in table.items() if not isinstance(value, dict)}
    if path and (plain or not table):
        yield f"\n[{'.'.join(map(_key, path))}]"
    yield from (f"{_key(key)} = {_value(value)}" for key, value in plain.items())
    for key in (key for key in table if key not in plain):
        yield from _lines(table[key], (*path, key))


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_value, value)) + "]"
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value if isinstance(value, str | int) else str(value), ensure_ascii=False)
