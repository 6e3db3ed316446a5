"""The model file: a zip of `model.json`, NumPy arrays and ONNX networks. Nothing in it is executed.

What is stored is a tree of frozen dataclasses. Their annotations are the schema that a file is checked against.
A checksum covers what no schema can see: a changed number, or two arrays of one shape that have swapped places.
"""

import hashlib
import io
import json
import lzma
import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from thermotwin.core.errors import InputError
from thermotwin.formats.atomic import replacing

FORMAT, VERSION = "thermotwin model", 1
INDEX, CHECKSUM = "model.json", "sha256"
MOST_BYTES = 2 << 30  # unpacked; a model of 500 sensors with its forecaster takes about a fifth of this

T = TypeVar("T")


def save(model: object, path: str | os.PathLike[str]) -> None:
    members: dict[str, bytes] = {}
    index = {"format": FORMAT, "version": VERSION, "model": _encode(model, members)}
    members[INDEX] = json.dumps(index).encode()
    members[CHECKSUM] = checksum(members)
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            # A bare ZipInfo has a fixed date, so that the same model is the same bytes.
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def load(kind: type[T], path: str | os.PathLike[str]) -> T:
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            return _unpack(kind, file, path)
    except OSError as error:
        raise InputError(
            f"Cannot open the model {path}: {error.strerror}. Name a file that `thermotwin fit` wrote."
        ) from error


def checksum(members: Mapping[str, bytes]) -> bytes:
    digest = hashlib.sha256()
    for name in sorted(members.keys() - {CHECKSUM}):
        digest.update(f"{name} {len(members[name])} ".encode())
        digest.update(members[name])
    return digest.hexdigest().encode()


def _unpack(kind: type[T], file: io.BufferedReader, path: str | os.PathLike[str]) -> T:
    damage = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ArithmeticError)
    try:
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise ValueError(f"it unpacks to more than {MOST_BYTES >> 30} GiB")
            index = json.loads(archive.read(INDEX))
            members = {name: archive.read(name) for name in archive.namelist()}
        if index["format"] != FORMAT:
            raise ValueError("it holds something else")
        if not index["version"] > VERSION:
            if members.get(CHECKSUM) != checksum(members):
                raise ValueError("it was changed after it was saved")
            return _decode(kind, index["model"], members)
    except (*damage, LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{path} is not a thermotwin model, or is damaged ({error}). "
            "Restore it from a copy, or make it again with `thermotwin fit`."
        ) from error
    raise InputError(
        f"{path} was written by a newer thermotwin (format {index['version']}; this one reads up to {VERSION}). "
        "Upgrade thermotwin to open it."
    )


def _encode(value: Any, members: dict[str, bytes]) -> Any:
    if isinstance(value, np.ndarray):
        buffer = io.BytesIO()
        np.save(buffer, _without_litter(value), allow_pickle=False)
        members[name := f"{len(members)}.npy"] = buffer.getvalue()
        return name
    if isinstance(value, bytes):
        members[name := f"{len(members)}.onnx"] = value
        return name
    if is_dataclass(value):
        stored = {field.name: _encode(getattr(value, field.name), members) for field in fields(value) if field.init}
        return {"@": type(value).__name__, **stored}
    if isinstance(value, dict):
        return {key: _encode(item, members) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [_encode(item, members) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _without_litter(array: Any) -> Any:
    """The padding between a record's fields holds whatever was in memory, and would differ from save to save."""
    if not array.dtype.names:
        return array
    clean = np.zeros(array.shape, array.dtype)
    for name in array.dtype.names:
        clean[name] = array[name]
    return clean


def _decode(hint: Any, stored: Any, members: Mapping[str, bytes]) -> Any:
    origin, arguments = get_origin(hint) or hint, get_args(hint)
    if origin in (Union, UnionType):
        return _decode(_choose(arguments, stored), stored, members)
    if origin is np.ndarray:
        return _array(members[stored], get_args(arguments[1])[0])
    if origin is bytes:
        return members[stored]
    if is_dataclass(origin):
        return _dataclass(origin, stored, members)
    if origin is dict:
        return {key: _decode(arguments[1], item, members) for key, item in stored.items()}
    if origin in (tuple, list) and isinstance(stored, list):
        alike = origin is list or arguments[-1] is ...
        hints = [arguments[0]] * len(stored) if alike else arguments
        return origin(_decode(each, item, members) for each, item in zip(hints, stored, strict=True))
    if origin is float and type(stored) is int:
        return float(stored)
    if stored in arguments if origin is Literal else type(stored) is origin:
        return stored
    raise ValueError(f"{str(stored)[:40]!r} stands where {hint} belongs")


def _choose(choices: tuple[Any, ...], stored: Any) -> Any:
    """The member of a union that was stored: by its name for a dataclass, and else by its JSON type."""
    name = stored.get("@") if isinstance(stored, dict) else type(stored).__name__
    named = [choice for choice in choices if getattr(choice, "__name__", "") == name]
    return (named or [choice for choice in choices if choice is not NoneType])[0]


_hints = cache(get_type_hints)


def _dataclass(kind: Any, stored: dict[str, Any], members: Mapping[str, bytes]) -> Any:
    if stored["@"] != kind.__name__:
        raise ValueError(f"{stored['@']} stands where {kind.__name__} belongs")
    required = (field for field in fields(kind) if field.default is field.default_factory is MISSING and field.init)
    if absent := [field.name for field in required if field.name not in stored]:
        raise ValueError(f"{kind.__name__} lacks {', '.join(absent)}")
    return kind(**{name: _decode(_hints(kind)[name], item, members) for name, item in stored.items() if name != "@"})


def _array(content: bytes, dtype: Any) -> Any:
    buffer = io.BytesIO(content)
    np.lib.format.read_magic(buffer)
    shape, _, found = np.lib.format.read_array_header_1_0(buffer)
    if math.prod(shape) * found.itemsize > len(content):  # np.load would allocate whatever the header claims
        raise ValueError("an array is cut short")
    if isinstance(dtype, type) and dtype is not Any and not np.issubdtype(found, dtype):
        raise ValueError(f"an array holds {found}, not {dtype.__name__}")
    array = np.load(io.BytesIO(content), allow_pickle=False)
    # The format forgets that records were aligned, and Numba would compile each kernel again for unaligned ones.
    aligned = np.dtype([(name, found[name]) for name in found.names], align=True) if found.names else found
    return array.view(aligned) if aligned == found else array
