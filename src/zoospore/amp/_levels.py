"""Which Cells of a network compute in low precision.

The network is changed in place, by `to_float` and by hooks, so its structure and its names stay.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from zoospore import nn, ops
from zoospore._cell.cell import Cell
from zoospore._cell.precision import CastOutput, cast_floats, precision_is_set
from zoospore._core import autocast, checks, dtypes
from zoospore._core.dtypes import Type
from zoospore._core.scopes import Scoped
from zoospore.ops._primitive import Primitive

_N = TypeVar("_N", bound=Callable[..., object])
LEVELS = ("O0", "O1", "O2", "O3", "auto")
_LOW = (dtypes.float16, dtypes.bfloat16)


def get_white_list() -> list[type]:
    """The Cells and Primitives that "O1" runs in low precision."""
    return [
        *(nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.Conv1dTranspose, nn.Conv2dTranspose, nn.Conv3dTranspose),
        *(nn.Dense, nn.LSTMCell, nn.RNNCell, nn.GRUCell),
        *(ops.Conv2D, ops.Conv3D, ops.Conv2DTranspose, ops.Conv3DTranspose),
        *(ops.MatMul, ops.BatchMatMul, ops.PReLU, ops.ReLU, ops.Ger),
    ]


def get_black_list() -> list[type]:
    """The Cells that "O2" keeps in float32."""
    return [nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.LayerNorm]


class _LowPrimitive:
    """Stands in for a Primitive that a Cell holds."""

    def __init__(self, primitive: Callable[..., Any], dtype: Type) -> None:
        self._primitive, self._dtype = primitive, dtype

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_primitive"), name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = cast_floats((args, kwargs), self._dtype)
        return cast_floats(self._primitive(*args, **kwargs), dtypes.float32)


def _isolate(cell: Cell, inside: Type, outside: Type) -> None:
    cell.to_float(inside)
    if not any(
        isinstance(hook, CastOutput) and hook.dtype is outside for hook, _ in cell._hooks_of("forward")
    ):
        cell.register_forward_hook(CastOutput(outside))


def _lower_listed(cell: Cell, listed: tuple[type, ...], dtype: Type) -> None:
    if issubclass(type(cell), listed):
        _isolate(cell, dtype, dtypes.float32)
        return
    for name, value in list(vars(cell).items()):
        if isinstance(value, Primitive) and isinstance(value, listed) and callable(value):
            setattr(cell, name, _LowPrimitive(value, dtype))
    for child in cell.cells():
        _lower_listed(child, listed, dtype)


def _lower_unlisted(network: Cell, listed: tuple[type, ...], dtype: Type) -> None:
    def keep_listed(cell: Cell) -> None:
        for child in cell.cells():
            if issubclass(type(child), listed):
                _isolate(child, dtypes.float32, dtype)
            else:
                keep_listed(child)

    if not isinstance(network, listed):
        _isolate(network, dtype, dtypes.float32)
        keep_listed(network)


def _by_operator(function: Callable[..., object], dtype: Type) -> Scoped:
    return Scoped(function, partial(autocast.enabled, dtype._torch, precision_is_set))


def auto_mixed_precision(network: _N, amp_level: str = "O0", dtype: Type = dtypes.float16) -> _N:
    """Makes parts of a network compute in a 16-bit float. The weights keep their dtype and their names.

    Args:
        network: a Cell, which is changed in place. For "auto" it may be a function.
        amp_level: "O0" changes nothing. "O1" lowers the layers of `get_white_list()`, "O2" all but those of
            `get_black_list()`, and "O3" everything; what they lower gives float32 again. "auto" decides for
            each operator, and gives what the last one gave.
        dtype: float16 or bfloat16.

    Returns:
        The network, or a new function.

    Examples:
        >>> net = ms.amp.auto_mixed_precision(nn.Dense(1, 1, weight_init="ones", has_bias=False), "O2")
        >>> y = net(Tensor([[2049.0]]))  # float16 has no odd numbers this large.
        >>> y.item(), y.dtype, net.weight.dtype
        (2048.0, mindspore.float32, mindspore.float32)
    """
    checks.one_of("auto_mixed_precision", "amp_level", amp_level, LEVELS)
    checks.one_of("auto_mixed_precision", "dtype", dtype, _LOW)
    if not isinstance(network, Cell):
        if amp_level != "auto" or not callable(network):
            raise TypeError(f"For 'auto_mixed_precision', expected a Cell, but got {type(network).__name__}.")
        return cast(_N, _by_operator(network, dtype))
    if amp_level == "O0":
        return network
    network._amp_level = amp_level
    if amp_level == "auto":
        vars(network)["construct"] = _by_operator(network.construct, dtype)
    elif amp_level == "O1":
        _lower_listed(network, tuple(get_white_list()), dtype)
    else:
        _lower_unlisted(network, tuple(get_black_list() if amp_level == "O2" else ()), dtype)
    return network


def custom_mixed_precision(
    network: Cell,
    *,
    white_list: Sequence[type] | None = None,
    black_list: Sequence[type] | None = None,
    dtype: Type = dtypes.float16,
) -> Cell:
    """Like "O1" with this `white_list`, or like "O2" with this `black_list`."""
    checks.one_of("custom_mixed_precision", "dtype", dtype, _LOW)
    if not isinstance(network, Cell):
        raise TypeError(f"For 'custom_mixed_precision', expected a Cell, but got {type(network).__name__}.")
    if (white_list is None) == (black_list is None):
        raise ValueError("For 'custom_mixed_precision', give either 'white_list' or 'black_list'.")
    listed, kinds = (
        tuple(white_list or black_list or ()),
        (Cell, Primitive) if black_list is None else (Cell,),
    )
    for kind in listed:
        if not (isinstance(kind, type) and issubclass(kind, kinds)):
            wanted = " or ".join(each.__name__ for each in kinds)
            raise TypeError(f"For 'custom_mixed_precision', {kind!r} is not a subclass of {wanted}.")
    (_lower_listed if black_list is None else _lower_unlisted)(network, listed, dtype)
    return network
