"""A row in its two parts: scalars and strings as a MessagePack map, and arrays and bytes as a blob."""

import re
import struct
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.mindrecord.errors import MRMInvalidSchemaError
from zoospore._formats.records import Damaged

Fields = dict[str, dict[str, Any]]
#: What the header, and each part of a row, starts with.
LENGTH = struct.Struct("<Q")
NUMBERS = ("int32", "int64", "float32", "float64")
#: MessagePack's tags of numbers, and of the lengths of strings and maps.
_NUMBER_TAGS = dict(zip(range(0xCA, 0xD4), "fdBHIQbhiq", strict=True))
_STRING_TAGS, _MAP_TAGS = {0xD9: "B", 0xDA: "H", 0xDB: "I"}, {0xDE: "H", 0xDF: "I"}
_SHIFTS = np.array([6, 4, 2, 0], np.uint8)


def checked_schema(content: Any) -> Fields:
    """In the order of the names, which is that of the blob."""
    if not isinstance(content, dict) or not content:
        raise MRMInvalidSchemaError(
            f"A MindRecord schema is a dict with at least one field, but got {content!r}."
        )
    for name, field in content.items():
        if not isinstance(name, str) or not re.fullmatch(r"\w+", name, re.ASCII):
            raise MRMInvalidSchemaError(
                f"A field's name is made of letters, digits and '_', but got {name!r}."
            )
        known = isinstance(field, dict) and field.keys() <= {"type", "shape"}
        if not known or field.get("type") not in NUMBERS + (() if "shape" in field else ("string", "bytes")):
            raise MRMInvalidSchemaError(
                f"The field {name!r} needs a 'type' among {[*NUMBERS, 'string', 'bytes']}, "
                f"and only numbers take a 'shape', but got {field!r}."
            )
    return {name: dict(content[name]) for name in sorted(content)}


def blob_names(fields: Fields) -> list[str]:
    return [name for name, field in fields.items() if "shape" in field or field["type"] == "bytes"]


def _packed(value: str | float) -> bytes:
    if isinstance(value, str):
        text = value.encode()
        return (bytes([0xA0 + len(text)]) if len(text) < 32 else struct.pack(">BI", 0xDB, len(text))) + text
    if isinstance(value, float):
        return struct.pack(">Bd", 0xCB, value)
    return struct.pack("b", value) if -32 <= value < 128 else struct.pack(">Bq", 0xD3, value)


def _number_at(data: bytes | memoryview, at: int, code: str) -> tuple[Any, int]:
    return struct.unpack_from(f">{code}", data, at)[0], at + struct.calcsize(f">{code}")


def _unpacked(data: bytes, at: int) -> tuple[Any, int]:
    tag, at = data[at], at + 1
    if tag < 0x80 or tag >= 0xE0:
        return tag - 256 * (tag >= 0xE0), at
    if tag in _NUMBER_TAGS:
        return _number_at(data, at, _NUMBER_TAGS[tag])
    if tag not in _STRING_TAGS and not 0xA0 <= tag < 0xC0:
        raise Damaged("a row holds something other than numbers and strings")
    length, at = _number_at(data, at, _STRING_TAGS[tag]) if tag in _STRING_TAGS else (tag - 0xA0, at)
    return data[at : at + length].decode(), at + length


def read_scalars(data: bytes) -> dict[str, Any]:
    count, at = _number_at(data, 1, _MAP_TAGS[data[0]]) if data[0] in _MAP_TAGS else (data[0] & 0x0F, 1)
    scalars = {}
    for _ in range(count):
        name, at = _unpacked(data, at)
        scalars[name], at = _unpacked(data, at)
    return scalars


def _compressed(values: NDArray[Any]) -> bytes:
    """A count, two bits for the width of each value, and then the values in 1, 2, 4 or 8 bytes."""
    wide = values.astype("<i8").ravel()
    magnitudes = wide ^ (wide >> 63)
    codes = np.zeros(-(-len(wide) // 4) * 4, np.uint8)
    codes[: len(wide)] = np.searchsorted([2**7, 2**15, 2**31], magnitudes, "right")
    kept = np.arange(8) < (1 << codes[: len(wide), None])
    widths = (codes.reshape(-1, 4) << _SHIFTS).sum(1, dtype=np.uint8)
    return struct.pack(">I", len(wide)) + bytes(widths) + bytes(wide.view(np.uint8).reshape(-1, 8)[kept])


def _expanded(data: memoryview) -> NDArray[np.int64]:
    (count,) = struct.unpack_from(">I", data)
    size = -(-count // 4)
    codes = (np.frombuffer(data, np.uint8, size, 4)[:, None] >> _SHIFTS & 3).ravel()[:count]
    widths = 1 << codes.astype(np.int64)
    # Eight bytes from where each value starts, shifted up and back down to keep its own with their sign.
    body = bytes(data[4 + size :]) + bytes(8)
    if widths.sum() != len(body) - 8:
        raise Damaged("an array of integers has the wrong length")
    windows: NDArray[np.int64] = np.ndarray(len(body) - 7, "<i8", body, strides=(1,))
    spare = 64 - 8 * widths
    return np.asarray(windows[np.cumsum(widths) - widths] << spare >> spare)


def read_blob(
    data: memoryview, fields: Fields, names: list[str], wanted: Collection[str], compressed: bool
) -> dict[str, Any]:
    values: dict[str, Any] = {}
    at = 0
    for name in names:
        length, at = _number_at(data, at, "Q") if len(names) > 1 else (len(data), 0)
        if at + length > len(data):
            raise Damaged(f"the field {name!r} runs past the end of its row")
        part, kind, at = data[at : at + length], fields[name]["type"], at + length
        if name in wanted and kind == "bytes":
            values[name] = bytes(part)
        elif name in wanted:
            array = _expanded(part) if compressed and "int" in kind else np.frombuffer(part, kind)
            values[name] = array.astype(kind).reshape(fields[name]["shape"])
    return values


def converted(value: object, kind: str) -> NDArray[np.generic]:
    """As an array of this type. A float may be rounded to a narrower one; nothing else may change."""
    given = np.asarray(value)
    if given.dtype == kind:
        return given
    given = np.array(given.tolist()) if given.dtype == object else given
    if not np.can_cast(given.dtype, np.float64, "same_kind"):
        raise TypeError(f"it is a {type(value).__name__} of dtype {given.dtype}")
    with np.errstate(all="ignore"):
        stored = given.astype(kind)
        if "float" in kind and given.dtype.kind not in "iub":
            changed = np.isinf(stored) != np.isinf(given)
        else:
            changed = (stored != given) | (stored.astype(given.dtype) != given)
    if changed.any():
        raise ValueError(f"{given[changed][0]} would become {stored[changed][0]}")
    return stored


def _scalar(value: Any, kind: str) -> str | float:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    if kind == "string":
        if not isinstance(value, str):
            raise TypeError(f"it is a {type(value).__name__}")
        return value
    if type(value) is int and "int" in kind and abs(value) < 2**31:
        return value
    number: float = converted(value, kind).item()
    # MindSpore keeps all the digits of a Python float, in a float32 field too.
    return float(value) if "float" in kind and isinstance(value, float) else number


def _blob_part(value: Any, field: Mapping[str, Any]) -> bytes:
    if field["type"] == "bytes":
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
            raise TypeError(f"it is an array of dtype {value.dtype}")
        return bytes(memoryview(value))
    array = converted(value, field["type"]).reshape(field["shape"])
    return _compressed(array) if "int" in field["type"] else array.tobytes()


def encoded(row: Mapping[str, Any], fields: Fields, blobs: list[str]) -> tuple[dict[str, Any], bytes, bytes]:
    """The scalars, and the row's two parts. A `ValueError` says why it does not fit the schema."""
    scalars, parts = {}, {}
    for name, field in fields.items():
        if name not in row:
            raise ValueError(f"it lacks the field {name!r}")
        try:
            if name in blobs:
                parts[name] = _blob_part(row[name], field)
            else:
                scalars[name] = _scalar(row[name], field["type"])
        except (OverflowError, TypeError, ValueError) as error:
            raise ValueError(f"its {name!r} is no {field}: {error}") from None
    # MindSpore's reader expects something in both parts.
    entries = scalars or {"id": 0}
    raw = struct.pack(">BH", 0xDE, len(entries)) + b"".join(
        _packed(k) + _packed(v) for k, v in entries.items()
    )
    if len(blobs) > 1:
        return scalars, raw, b"".join(struct.pack(">Q", len(parts[name])) + parts[name] for name in blobs)
    return scalars, raw, parts[blobs[0]] if blobs else bytes(4)
