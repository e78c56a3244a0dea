"""Binds registration records to functions and names, and enforces their dtypes."""

import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch

from zoospore._core import devices

Record = dict[str, Any]
_F = TypeVar("_F", bound=Callable[..., Any])
#: What `op_info_register` was given, by the operator's name.
BY_NAME: dict[str, list[Record]] = {}


def records_in(operator: str, reg_info: Any) -> list[Record]:
    """The records in a dict, in its JSON text, or in a sequence of either."""
    if isinstance(reg_info, list | tuple):
        return [record for each in reg_info for record in records_in(operator, each)]
    record = json.loads(reg_info) if isinstance(reg_info, str) else reg_info
    if record is not None and not isinstance(record, dict):
        raise TypeError(
            f"For '{operator}', a registration record must be a dict or JSON, but got "
            f"{type(record).__name__}. A builder gives one from get_op_info()."
        )
    return [] if record is None else [record]


def custom_info_register(*reg_info: str | Record) -> Callable[[_F], _F]:
    """A decorator that gives a function the records which `Custom` uses unless it has its own."""
    records = records_in("custom_info_register", reg_info)

    def bind(function: _F) -> _F:
        vars(function)["reg_info"] = records
        return function

    return bind


def op_info_register(op_info: str | Record) -> Callable[[_F], _F]:
    """Like `custom_info_register`; the record also holds for a user's Primitive of its `op_name`."""
    for record in records_in("op_info_register", op_info):
        BY_NAME.setdefault(record.get("op_name", ""), []).append(record)
    return custom_info_register(op_info)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _allows(row: Sequence[Sequence[str]], groups: Sequence[Sequence[torch.dtype]]) -> bool:
    pairs = zip(row, groups, strict=False)
    return all(allowed[0] in ("", dtype_name(dtype)) for allowed, group in pairs for dtype in group)


def enforce(
    operator: str,
    records: Sequence[Record],
    inputs: Sequence[Sequence[torch.dtype]],
    outputs: Sequence[torch.dtype],
) -> None:
    """`inputs` has the dtypes in each argument. Other devices' records count if this one has none."""
    target = devices.get_current_device().device_target
    chosen = [record for record in records if record.get("target") == target] or records
    rows = [(len(r.get("inputs", ())), row) for r in chosen for row in r.get("dtype_format", ())]
    results = [[dtype] for dtype in outputs]
    if rows and not any(_allows(row[:at], inputs) and _allows(row[at:], results) for at, row in rows):
        allowed = "; ".join(", ".join(entry[0] or "any" for entry in row) for _, row in rows)
        given = ", ".join(dtype_name(dtype) for group in (*inputs, outputs) for dtype in group)
        raise TypeError(
            f"For '{operator}', the inputs and outputs are registered as ({allowed}), but got ({given})."
        )
