"""Which parts of a function's arguments have gradients, and which of its outputs take one."""

from collections.abc import Callable, Sequence
from typing import TypeVar, cast

from zoospore._core import context, nested, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import WeakScalar, wrap
from zoospore._eager.tensor.mutable import is_mutable
from zoospore._eager.tensor.sparse import Sparse
from zoospore._eager.tensor.tensor import Tensor

_T = TypeVar("_T")


def _parts(value: object) -> object:
    return None if isinstance(value, Sparse) else nested.parts_of(value)


def _mapped(function: Callable[[object], object], value: _T) -> _T:
    leaves, structure = nested.flatten(value, _parts)
    made: _T = nested.unflatten(structure, map(function, leaves))
    return made


def _leaves(value: object) -> list[object]:
    """A sparse tensor stands for its values."""
    return [leaf.values if isinstance(leaf, Sparse) else leaf for leaf in nested.flatten(value, _parts)[0]]


def tensors_of(value: object) -> list[Tensor]:
    return [leaf for leaf in _leaves(value) if isinstance(leaf, Tensor)]


def refilled(value: _T, replace: Callable[[Tensor], Tensor]) -> _T:
    """With each Tensor replaced. A sparse tensor keeps its indices."""

    def refill(leaf: object) -> object:
        if isinstance(leaf, Sparse):
            return leaf._with_values(replace(leaf.values))
        return replace(leaf) if isinstance(leaf, Tensor) else leaf

    return _mapped(refill, value)


def _kind(leaf: object) -> type | None:
    """bool, int or float for a number, even if only the running graph knows it."""
    if isinstance(leaf, WeakScalar):
        return leaf.kind
    return next((kind for kind in (bool, int, float) if isinstance(leaf, kind)), None)


def are_numbers_variables() -> bool:
    """`grad_for_scalar`. As in MindSpore, it concerns graphs alone."""
    return staging.in_graph_mode() and bool(staging.callee(context.get_context)("grad_for_scalar"))


def has_gradient(argument: object) -> bool:
    """Whether the gradients have a place for it. MindSpore's graphs go by `mutable` and `const_arg`."""
    if isinstance(argument, Tensor):
        return not (staging.in_graph_mode() and staging.callee(getattr)(argument, "const_arg"))
    if is_mutable(argument):
        return staging.in_graph_mode() or bool(tensors_of(argument))
    return isinstance(argument, Sparse) or (_kind(argument) is not None and are_numbers_variables())


def as_tensors(argument: object) -> object:
    """With a 0-d Tensor for each int and float."""
    return _mapped(lambda x: wrap(to_payload(x)) if _kind(x) in (int, float) else x, argument)


def _in_order_of(outputs: object, cotangents: object) -> object:
    """The gradient of a dict may have its keys in another order."""
    if isinstance(outputs, dict) and isinstance(cotangents, dict) and outputs.keys() == cotangents.keys():
        return [_in_order_of(output, cotangents[key]) for key, output in outputs.items()]
    if isinstance(outputs, tuple | list) and isinstance(cotangents, tuple | list):
        if len(outputs) == len(cotangents):
            return [*map(_in_order_of, outputs, cotangents)]
    elif isinstance(outputs, Sparse) and isinstance(cotangents, tuple):
        # MindSpore's other form: the indices, the values and the shape.
        return cotangents[-2]
    return cotangents


def paired(outputs: object, cotangents: object) -> list[tuple[object, object]]:
    """Each output with its gradient. One is given for each Tensor, or for each output of any kind."""
    ends, given = _leaves(outputs), _leaves(_in_order_of(outputs, cotangents))
    if len(ends) != len(given) and not (ends := [end for end in ends if isinstance(end, Tensor)]):
        return []
    if len(ends) != len(given):
        raise ValueError(
            f"The function has {len(ends)} outputs, but {len(given)} output gradients were given."
        )
    return [*zip(ends, given, strict=True)]


def gradient_of(
    argument: object, next_gradient: Callable[[], Tensor], pairs: Sequence[tuple[object, object]]
) -> object:
    """In the structure of `argument`. `pairs` are those of `paired`.

    Without `grad_for_scalar` a number is a constant, and gets only the gradient of an output that it is.
    """

    def of_leaf(leaf: object) -> object:
        if (kind := _kind(leaf)) is None:
            return refilled(leaf, lambda _: next_gradient())
        if kind is bool:
            return False
        if are_numbers_variables():
            return staging.callee(Tensor.item)(next_gradient())
        return sum(cast(list[float], [given for end, given in pairs if end is leaf and _kind(given)]), kind())

    return _mapped(of_leaf, argument)
