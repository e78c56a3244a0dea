"""The undocumented helpers of `ops.composite`, with which MindSpore builds its own transforms."""

from collections.abc import Callable
from functools import partial

from zoospore import ops
from zoospore._eager.autodiff.gradients import Function, Weights
from zoospore._eager.autodiff.recompute import recompute
from zoospore._eager.tensor.tensor import Tensor

__all__ = [
    "_Grad",
    "_Vmap",
    "hyper_add",
    "ones_like",
    "recompute_block",
    "tail",
    "zeros_like",
    "zip_operation",
]


class _Grad:
    """`grad`, `value_and_grad` and `GradOperation` in one."""

    def __init__(
        self,
        get_all: bool = False,
        get_by_list: bool = False,
        sens_param: bool = False,
        get_by_position: bool = False,
        has_aux: bool = False,
        get_value: bool = False,
        return_ids: bool = False,
    ) -> None:
        self.get_all, self.get_by_list, self.sens_param = get_all, get_by_list, sens_param
        self.get_by_position, self.has_aux = get_by_position, has_aux
        self.get_value, self.return_ids = get_value, return_ids

    def __call__(
        self, fn: Function, weights: Weights = None, grad_position: int | tuple[int, ...] = 0
    ) -> Function:
        if not (self.get_by_position or self.has_aux or self.get_value or self.return_ids):
            return ops.GradOperation(self.get_all, self.get_by_list, self.sens_param)(fn, weights)
        if self.get_all or self.sens_param:
            raise NotImplementedError("For '_Grad', 'get_all' and 'sens_param' go with 'get_by_list' alone.")
        position = grad_position if self.get_by_position else None if self.get_by_list else 0
        transform = ops.value_and_grad if self.get_value else ops.grad
        return transform(fn, position, weights if self.get_by_list else None, self.has_aux, self.return_ids)


class _Vmap:
    def __call__(self, fn: Function, in_axes: object = 0, out_axes: object = 0) -> Function:
        return ops.vmap(fn, in_axes, out_axes)


def _filled(fill: Callable[..., Tensor], number: int, value: object) -> object:
    if isinstance(value, bool | int | float):
        return type(value)(number)
    return fill(value) if isinstance(value, Tensor) else value


def zeros_like(value: object) -> object:
    """Through tuples, lists and dicts, and for numbers too."""
    return ops.HyperMap()(partial(_filled, ops.zeros_like, 0), value)


def ones_like(value: object) -> object:
    """Through tuples, lists and dicts, and for numbers too."""
    return ops.HyperMap()(partial(_filled, ops.ones_like, 1), value)


def hyper_add(left: object, right: object) -> object:
    """Item by item, through tuples, lists and dicts."""
    return ops.HyperMap()(lambda a, b: a + b, left, right)


def tail(items: tuple[object, ...] | list[object]) -> object:
    return items[1:]


def zip_operation(*sequences: tuple[object, ...] | list[object]) -> object:
    return tuple(zip(*sequences, strict=False))


def recompute_block(block: Function) -> Function:
    return partial(recompute, block)
