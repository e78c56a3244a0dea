"""The ways in which a program says which sizes of a function's arguments vary."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeVar, cast

from torch.utils.weak import WeakTensorKeyDictionary

from zoospore._core import nested
from zoospore._core.holder import wrap
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit.frontend.arguments import Arguments
from zoospore._jit.frontend.generality import Declaration

#: Where `enable_dynamic` leaves its placeholders, by the names of the parameters.
PLACEHOLDERS = "_placeholders"
_T = TypeVar("_T")
#: The size that stands in for an open one where there is no call to give it, plus a little for each axis.
_EXAMPLE_SIZE = 64
#: The placeholders, by the payloads that stand in for them.
_examples = WeakTensorKeyDictionary()


def with_examples(arguments: _T) -> _T:
    """With a tensor in the place of each placeholder of known rank, to trace a function that is not run."""

    def example(leaf: object) -> object:
        if not isinstance(leaf, Tensor) or -1 not in leaf.shape:
            return leaf
        shape = [_EXAMPLE_SIZE + 8 * axis if size < 0 else size for axis, size in enumerate(leaf.shape)]
        _examples[payload := leaf._data.new_empty(shape)] = leaf
        return wrap(payload)

    return cast(_T, nested.map_leaves(example, arguments))


def check_declared(declarer: str, declared: Sequence[object], given: Sequence[object]) -> None:
    """Raises unless each argument fits its placeholder, or its container of them."""
    for at, pair in enumerate(zip(declared, given, strict=False)):
        for wanted, actual in zip(*(nested.flatten(each)[0] for each in pair), strict=False):
            if not isinstance(wanted, Tensor):
                continue
            if not isinstance(actual, Tensor) or wanted.dtype is not actual.dtype:
                found = actual.dtype if isinstance(actual, Tensor) else type(actual).__name__
                raise TypeError(f"{declarer} declared input {at} as {wanted.dtype}, but it is {found}.")
            sizes = zip(wanted.shape, actual.shape, strict=False)
            fits = wanted.ndim == actual.ndim and all(w in (-1, a) for w, a in sizes)
            if not fits and wanted.shape != (-2,):
                raise ValueError(
                    f"{declarer} declared input {at} with shape {wanted.shape}, but it has {actual.shape}."
                )


def every_axis(arguments: Arguments) -> dict[int, Collection[int]]:
    return {at: range(leaf.ndim) for at, leaf in enumerate(arguments.leaves) if isinstance(leaf, Tensor)}


def for_pieces(declaration: Declaration, arguments: Arguments) -> Declaration | None:
    """The variables of a broken function vary where they have a size that is open in this call of it."""
    declared = declaration(arguments)
    sizes = {
        size
        for at, leaf in enumerate(arguments.leaves)
        if isinstance(leaf, Tensor)
        for axis, size in enumerate(leaf.shape)
        if axis in declared.get(at, ())
    }
    if not sizes or declaration is every_axis:
        return declaration if sizes else None
    return lambda variables: {
        at: [axis for axis, size in enumerate(leaf.shape) if size in sizes]
        for at, leaf in enumerate(variables.leaves)
        if isinstance(leaf, Tensor)
    }


def open_axes(arguments: Arguments, pairs: Iterable[tuple[object, object]]) -> dict[int, Collection[int]]:
    """Each pair is a placeholder, or a container of them, and the argument that it describes."""
    found: dict[int, Collection[int]] = {}
    for declared, given in pairs:
        for wanted, actual in zip(nested.flatten(declared)[0], nested.flatten(given)[0], strict=False):
            if isinstance(wanted, Tensor) and isinstance(actual, Tensor):
                shape = [-1] * actual.ndim if wanted.shape == (-2,) else wanted.shape
                found[id(actual)] = [axis for axis, size in enumerate(shape) if size < 0]
    return {at: found[id(leaf)] for at, leaf in enumerate(arguments.leaves) if id(leaf) in found}


def of_function(function: Callable[..., object]) -> Declaration:
    """By `enable_dynamic`; or by `set_inputs`, for a Cell or its method. Either may come after `jit`."""

    def declared(arguments: Arguments) -> Mapping[int, Collection[int]]:
        inner = inspect.unwrap(function)
        pairs = [
            *zip(
                getattr(getattr(inner, "__self__", inner), "_dynamic_shape_inputs", None) or (),
                arguments.args,
                strict=False,
            )
        ]
        tensors = (leaf for leaf in arguments.leaves if isinstance(leaf, Tensor))
        pairs += [(_examples.get(tensor._data), tensor) for tensor in tensors if len(_examples)]
        if placeholders := getattr(function, PLACEHOLDERS, None):
            # A call that does not fit the signature raises its own error.
            given: Mapping[str, object] = {}
            with suppress(TypeError):
                given = inspect.signature(function).bind(*arguments.args, **arguments.kwargs).arguments
            named = [
                (placeholder, given[name]) for name, placeholder in placeholders.items() if name in given
            ]
            check_declared("enable_dynamic", [wanted for wanted, _ in named], [actual for _, actual in named])
            pairs += named
        return open_axes(arguments, pairs)

    return declared
