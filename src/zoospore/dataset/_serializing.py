"""A pipeline as JSON: the calls that built it. The layout is zoospore's own."""

from __future__ import annotations

import importlib
import inspect
import json
import os
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoospore import log
from zoospore._core import dtypes
from zoospore._core.files import atomic_write
from zoospore.dataset._recording import Recorded

if TYPE_CHECKING:
    from zoospore.dataset._dataset import Dataset

#: Only the classes that these modules export can be named in a file.
_MODULES = ("", ".audio", ".text", ".transforms", ".vision")


def _exported(module: str, name: str) -> Any:
    if module not in _MODULES:
        return None
    found = importlib.import_module(f"zoospore.dataset{module}")
    return getattr(found, name) if name in found.__all__ else None


def _home(kind: type) -> str | None:
    return next((module for module in _MODULES if _exported(module, kind.__name__) is kind), None)


def _described_call(value: Recorded) -> dict[str, Any]:
    (name, args, kwargs), source = value._call, getattr(value, "_called_on", None)
    start: dict[str, Any] = (
        {"module": _home(type(value))} if source is None else {"children": [_described(source)]}
    )
    if value._changed_since or start == {"module": None}:
        return {"python_object": name}
    target = type(value).__init__ if source is None else getattr(type(source), name)
    given = inspect.signature(target).bind(value, *args, **kwargs).arguments
    arguments = {key: item for key, item in list(given.items())[1:] if key != "kwargs"} | given.get(
        "kwargs", {}
    )
    return {"op_type": name, **start, "arguments": {key: _described(item) for key, item in arguments.items()}}


def _described(value: Any) -> Any:
    if isinstance(value, Recorded):
        return _described_call(value)
    if isinstance(value, Enum):
        return {"enum": type(value).__name__, "module": _home(type(value)), "name": value.name}
    if isinstance(value, dtypes.Type) or (isinstance(value, type) and issubclass(value, np.generic)):
        return {"dtype": np.dtype(dtypes.dtype_to_nptype(dtypes.as_dtype(value))).name}
    if isinstance(value, np.ndarray | np.generic):
        return {"array": value.tolist(), "of": value.dtype.str}
    if isinstance(value, dict):
        return {"dict": [[_described(key), _described(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple | range):
        items = list(map(_described, value))
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if value is None or isinstance(value, str | int | float):
        return value
    return {"python_object": getattr(value, "__name__", type(value).__name__)}


def _built(node: Any) -> Any:
    match node:
        case list():
            return list(map(_built, node))
        case {"tuple": items}:
            return tuple(_built(items))
        case {"dict": pairs}:
            return dict(_built(pairs))
        case {"array": items, "of": kind}:
            return np.array(items, kind)
        case {"dtype": kind}:
            return dtypes.as_dtype(kind)
        case {"enum": kind, "module": module, "name": name} if _exported(module, kind):
            return _exported(module, kind)[name]
        case {"op_type": name, "arguments": dict(arguments), "children": [source]}:
            method = getattr(_built(source), name, None)
            if hasattr(method, "__wrapped__"):
                return method(**{key: _built(item) for key, item in arguments.items()})  # type: ignore[misc]
        case {"op_type": name, "arguments": dict(arguments), "module": module}:
            if isinstance(kind := _exported(module, name), type) and issubclass(kind, Recorded):
                return kind(**{key: _built(item) for key, item in arguments.items()})
    if isinstance(node, dict):
        raise RuntimeError(f"For 'deserialize', this cannot be built again: {str(node)[:200]}.")
    return node


def serialize(dataset: Dataset, json_filepath: str = "") -> dict[str, Any]:
    """The calls that built `dataset`, also written to a file if given one. A function is only named."""
    described = _described_call(dataset)
    if json_filepath:
        with atomic_write(Path(json_filepath)) as temporary:
            temporary.write_text(json.dumps(described, indent=2), encoding="utf-8")
    return described


def deserialize(input_dict: dict[str, Any] | None = None, json_filepath: str | None = None) -> Any:
    """The pipeline that `serialize` described, or None if given neither argument."""
    if json_filepath is None:
        return _built(input_dict)
    try:
        return _built(json.loads(Path(json_filepath).read_bytes()))
    except (OSError, RecursionError, ValueError) as error:
        raise RuntimeError(f"The pipeline {json_filepath!r} cannot be read: {error}") from None


def compare(pipeline1: Dataset, pipeline2: Dataset) -> bool:
    """Whether they were built by the same calls."""
    return serialize(pipeline1) == serialize(pipeline2)


def show(dataset: Dataset, indentation: int | None = 2) -> None:
    """Logs what `serialize` gives, at the level INFO."""
    log.info(json.dumps(serialize(dataset), indent=indentation))
