"""The exchanges of `ops`: those of `mint.distributed`, unless told to leave their arguments alone."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

from zoospore._core import nested
from zoospore._core.holder import unwrap, wrap
from zoospore.ops._spellings import in_place_collectives as in_place

_P = ParamSpec("_P")
_in_place: dict[str, bool] = {}


def set_comm_ops_inplace(is_enable: bool, func_list: Sequence[Any] | None = None) -> None:
    """With False, these functions (by default all) write to no argument and give `(result, handle)`."""
    if not isinstance(is_enable, bool):
        raise TypeError(f"For 'set_comm_ops_inplace', 'is_enable' must be a bool, but got {is_enable!r}.")
    names = list(_in_place) if func_list is None else [getattr(f, "__name__", f) for f in func_list]
    if unknown := [name for name in names if name not in _in_place]:
        raise ValueError(f"For 'set_comm_ops_inplace', {unknown} are not among {list(_in_place)}.")
    _in_place.update(dict.fromkeys(names, is_enable))


def _switchable(function: Callable[_P, Any], output: str) -> Callable[_P, Any]:
    name = function.__name__
    _in_place[name] = True

    @functools.wraps(function)
    def exchange(*args: _P.args, **kwargs: _P.kwargs) -> Any:
        if _in_place[name]:
            return function(*args, **kwargs)
        arguments = inspect.signature(function).bind(*args, **kwargs).arguments
        result = nested.map_leaves(lambda x: wrap(unwrap(name, x, output).clone()), arguments[output])
        handle = function(**arguments | {output: result})  # type: ignore[call-arg]
        return result if name == "recv" else (result, handle)

    return exchange


all_gather = _switchable(in_place.all_gather, "tensor_list")
all_gather_into_tensor = _switchable(in_place.all_gather_into_tensor, "output_tensor")
all_gather_into_tensor_uneven = _switchable(in_place.all_gather_into_tensor_uneven, "output")
all_reduce = _switchable(in_place.all_reduce, "tensor")
all_to_all = _switchable(in_place.all_to_all, "output_tensor_list")
all_to_all_single = _switchable(in_place.all_to_all_single, "output")
all_to_all_v_c = _switchable(in_place.all_to_all_v_c, "output")
broadcast = _switchable(in_place.broadcast, "tensor")
gather = _switchable(in_place.gather, "gather_list")
gather_into_tensor = _switchable(in_place.gather_into_tensor, "output_tensor")
irecv = _switchable(in_place.irecv, "tensor")
recv = _switchable(in_place.recv, "tensor")
reduce = _switchable(in_place.reduce, "tensor")
reduce_scatter = _switchable(in_place.reduce_scatter, "output")
reduce_scatter_tensor = _switchable(in_place.reduce_scatter_tensor, "output")
reduce_scatter_tensor_uneven = _switchable(in_place.reduce_scatter_tensor_uneven, "output")
scatter = _switchable(in_place.scatter, "tensor")
scatter_tensor = _switchable(in_place.scatter_tensor, "output_tensor")
