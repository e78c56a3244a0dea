"""Calls a user's operator: infers its result's types, runs it on real values and attaches its gradient."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from zoospore._cell.calls import call_with_rule
from zoospore._core import checks, devices, nested, staging, value_types
from zoospore._core.conversion import SYMBOLIC, share, to_numpy, to_payload
from zoospore._core.dtypes import FROM_TORCH, Type
from zoospore._core.holder import Holder, WeakScalar, wrap
from zoospore._eager.autodiff.pullback import tensors_in
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions import registration
from zoospore._graph.ir.graph import TensorType, dense_strides
from zoospore._graph.sizes.assumptions import is_symbolic, resolved
from zoospore._jit import host
from zoospore._jit.tracing.symbols import numbers_in, shown


class Results(NamedTuple):
    """What an operator says it gives. A size below zero is left open."""

    types: list[TensorType]
    is_tuple: bool


#: Takes the types of the results and the call's arguments, with real payloads in place of its Tensors.
Body = Callable[[Sequence[TensorType], Sequence[Any]], Sequence[torch.Tensor]]


def _describe(argument: Any, of_tensor: Callable[[Tensor], Any], of_other: Callable[[Any], Any]) -> Any:
    return nested.map_leaves(lambda x: of_tensor(x) if isinstance(x, Tensor) else of_other(x), argument)


def _torch_dtype(operator: str, dtype: Any) -> torch.dtype:
    dtype = dtype.element_type() if isinstance(dtype, value_types.TensorType) else dtype
    if not isinstance(dtype, Type) or dtype not in FROM_TORCH.values():
        raise TypeError(f"For '{operator}', an output's dtype must be a dtype, but got {dtype!r}.")
    return dtype._torch


def infer(operator: str, shapes: Any, dtypes: Any, args: Sequence[Any]) -> Results:
    """`shapes` and `dtypes` are each the answer, or a function of the arguments' shapes or dtypes."""
    if callable(shapes):
        shapes = shapes(*(_describe(each, lambda x: list(x.shape), lambda _: []) for each in args))
    if callable(dtypes):
        dtypes = dtypes(*(_describe(each, lambda x: x.dtype, value_types.get_py_obj_dtype) for each in args))
    is_tuple = isinstance(dtypes, tuple | list)
    shapes, dtypes = (shapes, dtypes) if is_tuple else ([shapes], [dtypes])
    if len(shapes) != len(dtypes):
        raise ValueError(
            f"For '{operator}', the output shapes {shapes} do not pair with the dtypes {dtypes}."
        )
    device = str(next((tensor._data.device for tensor in tensors_in(args)), devices.current()))
    sizes = [numbers_in(checks.integers(operator, "out_shape", shape)) for shape in shapes]
    types = [
        TensorType(shape, _torch_dtype(operator, dtype), dense_strides(shape), device)
        for shape, dtype in zip(sizes, dtypes, strict=True)
    ]
    return Results(types, is_tuple)


def is_open(kind: TensorType) -> bool:
    return any(size < 0 for size in kind.shape)


def _as_declared(operator: str, result: Any, kind: TensorType) -> torch.Tensor:
    if result is None:
        raise TypeError(f"For '{operator}', the function must return an array, but gave None.")
    payload = result._data.detach() if isinstance(result, Holder) else share(np.array(result, order="C"))
    if not is_open(kind):
        if payload.numel() != math.prod(kind.shape):
            raise ValueError(
                f"For '{operator}', an output's shape is declared as {kind.shape}, "
                f"but the function gave {tuple(payload.shape)}."
            )
        payload = payload.reshape(kind.shape)
    return payload.to(kind.device, kind.dtype, copy=isinstance(result, Holder))


def as_array(payload: torch.Tensor) -> Any:
    """A copy, since the function may keep it or write to it."""
    return np.array(to_numpy(payload), order="C")


def python_body(
    operator: str, function: Callable[..., Any], convert: Callable[[torch.Tensor], Any] = as_array
) -> Body:
    """The body of a Python function, which gets each tensor as `convert` makes it."""

    def run(types: Sequence[TensorType], args: Sequence[Any]) -> list[torch.Tensor]:
        made = function(*nested.map_leaves(lambda x: convert(x) if isinstance(x, torch.Tensor) else x, args))
        listed = isinstance(made, tuple) or (isinstance(made, list) and len(types) > 1)
        results = [] if not types else made if listed else [made]
        if len(results) != len(types):
            raise ValueError(
                f"For '{operator}', {len(types)} outputs are declared, but the function gave {len(results)}."
            )
        return list(map(partial(_as_declared, operator), results, types))

    return run


def _as_operand(leaf: object) -> torch.Tensor:
    if isinstance(leaf, Holder):
        return leaf._data
    return to_payload(leaf, torch.int64 if isinstance(leaf, int) else torch.float64)


def _forward(body: Body, results: Results, *args: Any) -> Any:
    leaves, structure = nested.flatten(args)
    # The graph keeps `run`, which must keep nothing traced: what varies reaches it as an operand.
    given = {at: leaf for at, leaf in enumerate(leaves) if isinstance(leaf, (Holder, *SYMBOLIC))}
    numbers = {at: isinstance(leaf, (WeakScalar, *SYMBOLIC)) for at, leaf in given.items()}
    others = [None if at in given else leaf for at, leaf in enumerate(leaves)]
    types = resolved(results.types)
    shapes = [to_payload(shown(kind.shape)) for kind in types if is_symbolic(kind)]

    def run(*payloads: torch.Tensor) -> Sequence[torch.Tensor]:
        filled, rest = list(others), iter(payloads)
        for (at, is_number), payload in zip(numbers.items(), rest, strict=False):
            filled[at] = payload.item() if is_number else payload
        kinds = [kind.contiguous(next(rest).tolist()) if is_symbolic(kind) else kind for kind in types]
        return body(kinds, nested.unflatten(structure, filled))

    outputs = tuple(map(wrap, host.call(run, [*map(_as_operand, given.values()), *shapes], types)))
    return outputs if results.is_tuple else outputs[0]


def _no_gradient(operator: str, *_: Any) -> None:
    raise RuntimeError(f"For '{operator}', there is no 'bprop', so it cannot be differentiated.")


def call(
    operator: str,
    body: Body,
    results: Results,
    args: Sequence[Any],
    bprop: Callable[..., Any] | None = None,
    records: Sequence[registration.Record] = (),
) -> Any:
    """The operator's Tensor, or a tuple of them."""
    if records:
        inputs = [[tensor._data.dtype for tensor in tensors_in(each)] for each in args]
        registration.enforce(operator, records, inputs, [kind.dtype for kind in results.types])
    if any(map(is_open, results.types)):
        staging.eager_only(f"the shape of the result of {operator} is left open")
    forward = partial(_forward, body, results)
    return call_with_rule(operator, forward, bprop or partial(_no_gradient, operator), tuple(args), {})
