"""Assertions, dumps and summaries of the values in a running network."""

import itertools
import math
import weakref
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from zoospore._core import checks
from zoospore._core.conversion import to_numpy
from zoospore._core.custom_gradient import with_gradient
from zoospore._core.files import atomic_write
from zoospore._core.holder import Holder, unwrap, wrap
from zoospore._core.torch_private import materialised
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions.registration import dtype_name
from zoospore._jit import host

MODES = ("in", "out")
_dumps = itertools.count()


class Listener(Protocol):
    def hear(self, plugin: str, name: str, values: NDArray[Any]) -> None:
        """Takes what a summary operator saw."""


#: The open SummaryRecords. While there is none, a summary operator copies nothing.
listeners: weakref.WeakSet[Listener] = weakref.WeakSet()


def assert_that(condition: Tensor | bool, input_data: Sequence[Tensor], summarize: int) -> None:
    """Unless the condition holds, prints the first `summarize` elements of each tensor and raises."""
    if not isinstance(condition, Holder | bool):
        raise TypeError(f"For 'Assert', 'condition' must be a Tensor or a bool, but got {condition!r}.")
    if not isinstance(input_data, tuple | list):
        raise TypeError(f"For 'Assert', 'input_data' must be a tuple or a list, but got {input_data!r}.")
    payloads = [unwrap("Assert", tensor, "input_data") for tensor in input_data]
    if isinstance(condition, Holder):
        condition = host.holds(condition._data.all().bool(), "the condition of an Assert is false")
    if not condition:
        shown = [portable(payload.flatten()[: None if summarize < 0 else summarize]) for payload in payloads]
        print("For 'Assert' condition is false.", *(f"input data: {values}" for values in shown), sep="\n")
        raise RuntimeError("For 'Assert', assert failed: the condition is false.")


def portable(payload: torch.Tensor) -> NDArray[Any]:
    """The values in a dtype of NumPy's own."""
    foreign = payload.is_floating_point() and payload.itemsize < 4 and payload.dtype is not torch.float16
    return to_numpy(payload.float() if foreign else payload)


def save(path: Path, values: NDArray[Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path, durable=False) as temporary, temporary.open("wb") as file:
        np.save(file, values)


def _name(operator: str, name: Any) -> str:
    if not isinstance(name, str):
        raise TypeError(f"For '{operator}', the name must be a str, but got {type(name).__name__}.")
    if not name:
        raise ValueError(f"For '{operator}', the name must not be empty.")
    return name


def _dump_numbered(stem: str, payload: torch.Tensor) -> None:
    save(Path(f"{stem}_{dtype_name(payload.dtype)}_{next(_dumps)}.npy"), portable(payload))


def tensordump(file_name: str, tensor: Tensor, mode: str = "out") -> None:
    """Saves the values as `{file_name}_{dtype}_{n}.npy`, where n counts this process's dumps."""
    stem = _name("tensordump", file_name).removesuffix(".npy")
    stem += "_in" if checks.one_of("tensordump", "mode", mode, MODES) == "in" else ""
    host.observe(partial(_dump_numbered, stem), unwrap("tensordump", tensor, "tensor"))


def dump_gradient(path: str, x: Tensor, input_output: str) -> Tensor:
    """The same values. The gradient that flows back through them is saved as `path`."""
    checks.one_of("DumpGradient", "input_output", input_output, MODES)
    file = Path(_name("DumpGradient", path).removesuffix(".npy") + ".npy")

    def backward(_: Sequence[torch.Tensor], cotangents: Sequence[torch.Tensor]) -> Sequence[torch.Tensor]:
        host.observe(lambda gradient: save(file, portable(gradient)), materialised(cotangents[0]))
        return cotangents

    payload = unwrap("DumpGradient", x, "x")
    return wrap(with_gradient([payload], [payload], backward)[0])


def check_summary(operator: str, plugin: str, name: str, shape: Sequence[int]) -> None:
    """Checks that values of this shape can be shown as a scalar, an image, a histogram or a tensor."""
    _name(operator, name)
    if plugin == "scalar" and math.prod(shape) != 1:
        raise ValueError(f"For '{operator}', {name!r} must have one element, but has the shape {shape}.")
    if plugin == "image" and (len(shape) != 4 or shape[1] not in (1, 3, 4) or 0 in shape):
        raise ValueError(
            f"For '{operator}', {name!r} must be images in NCHW with 1, 3 or 4 channels, but is {shape}."
        )


def _tell(plugin: str, name: str, payload: torch.Tensor) -> None:
    for listener in listeners:
        listener.hear(plugin, name, portable(payload))


def summarise(operator: str, plugin: str, name: str, value: Tensor) -> None:
    """Offers the values to the open SummaryRecords, which keep the latest of each name."""
    payload = unwrap(operator, value, "value")
    check_summary(operator, plugin, name, tuple(payload.shape))
    host.observe(partial(_tell, plugin, name), payload, lambda: bool(listeners))
