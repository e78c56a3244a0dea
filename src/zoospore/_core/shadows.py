"""Gradients through integer tensors, which MindSpore gives and torch's tape cannot.

The memory of each such tensor has a float64 *shadow* on the tape. An operator that reads it runs a second
time with floats for its integers, so whatever has a float derivative has the integer one. A shadow only
carries the gradient: all values come from the integers, so the function's own results stay exact.
As in MindSpore, the gradient is truncated wherever it flows back from floats that integers were cast to.
"""

from __future__ import annotations

import itertools
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, cast

import torch
from torch.autograd.function import FunctionCtx
from torch.overrides import TorchFunctionMode

from zoospore._core import checks, staging, tape
from zoospore._core.dtypes import is_integral
from zoospore._core.torch_private import has_no_gradient, has_overlap, view_base

_Function = Callable[..., object]
#: The methods that name the dtype that they cast to.
_INTEGER_CASTS = frozenset(["bool", "byte", "char", "int", "long", "short"])
_FLOAT_CASTS = frozenset(["bfloat16", "double", "float", "half"])
#: Those that can turn a float into an integer.
_CASTS = _INTEGER_CASTS | {"to", "_to_copy", "type_as", "copy_", "fill_", "__setitem__"}
_AUGMENTED = ("add", "sub", "mul", "div", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_WRITING_OPERATORS = {"__setitem__", "__ilshift__", "__irshift__", *(f"__i{name}__" for name in _AUGMENTED)}
#: Their derivative is zero, but torch raises in its place.
_FLOOR_DIVISIONS = frozenset(["floor_divide", "floordiv", "rfloordiv", "ifloordiv"])
#: Their derivative depends on how their operands compare.
_COMPARING = re.compile("max|min|clamp|clip|sort|topk|kthvalue|median|mod|remainder|scatter_reduce")
#: The tape's steps that pass on zeros, so that the usual way to an index needs no shadow.
_ROUNDINGS = ("Floor", "Ceil", "Round", "Trunc")
#: From here on float64 has no room for every integer.
_INEXACT = 2.0**53


class _Linked(torch.autograd.Function):
    """The values of one tensor, whose gradient goes to another, truncated to `whole` if that is given."""

    @staticmethod
    def forward(
        ctx: FunctionCtx, values: torch.Tensor, shadow: torch.Tensor, whole: torch.dtype | None
    ) -> torch.Tensor:
        vars(ctx).update(from_integers=True, whole=whole)
        return values.detach()

    @staticmethod
    def backward(ctx: FunctionCtx, *cotangents: torch.Tensor) -> tuple[None, torch.Tensor, None]:
        gradient, whole = cotangents[0], vars(ctx)["whole"]
        if whole is not None:
            values = gradient.detach()
            rounded = _to_integers(values, whole).to(values.dtype)
            gradient = _linked(torch.where(values.isfinite(), rounded, values), gradient)
        return None, gradient, None


def _linked(values: torch.Tensor, shadow: torch.Tensor, whole: torch.dtype | None = None) -> torch.Tensor:
    apply: Callable[..., torch.Tensor] = _Linked.apply
    return apply(values.detach(), shadow.to(values.dtype), whole)


def _to_integers(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """Truncates toward zero, and wraps as integer arithmetic does."""
    if dtype is torch.bool:
        return values != 0
    nearest = values.round()
    # Rounding on the way must not turn 3 into 2.
    values = torch.where((values - nearest).abs() <= 1e-14 * nearest.abs(), nearest, values)
    return values.to(torch.int64).to(dtype)


def _refuse_inexact(values: torch.Tensor) -> None:
    # A scaled loss overflows now and then, and that must not stop a program that ignores this gradient.
    if checks.violated((values.abs() >= _INEXACT) & values.isfinite()):
        raise OverflowError(
            "The gradient of an integer tensor, or an integer that is compared for it, reaches 2**53, beyond "
            "which it cannot be computed exactly. Cast the tensor to a float dtype first."
        )


class _Shadow(NamedTuple):
    #: Kept so that its id is not used again.
    base: torch.Tensor
    #: An element for each of the memory, from the offset `start` on.
    flat: torch.Tensor
    start: int

    def covers(self, payload: torch.Tensor) -> bool:
        return payload.is_contiguous() and payload.numel() == self.flat.shape[0]

    def part(self, payload: torch.Tensor) -> torch.Tensor:
        """The view that `payload` is of its memory."""
        if self.covers(payload):
            return self.flat.view(payload.shape)
        offset = self.flat.storage_offset() + payload.storage_offset() - self.start
        return self.flat.as_strided(payload.shape, payload.stride(), offset)


def _tensors(values: Iterable[object]) -> list[torch.Tensor]:
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, tuple | list):
            found += _tensors(value)
    return found


def _replaced(value: object, replace: Callable[[torch.Tensor], torch.Tensor]) -> object:
    if isinstance(value, torch.Tensor):
        return replace(value)
    if isinstance(value, tuple | list) and _tensors(value):
        return type(value)([_replaced(item, replace) for item in value])
    return value


class Shadows(TorchFunctionMode):
    """Sees every operator once a gradient may pass through an integer tensor, and none otherwise."""

    def __init__(self) -> None:
        super().__init__()
        self._by_base: dict[int, _Shadow] = {}
        #: Whether any float has been computed from a followed integer, and tape nodes known not to be.
        self._reaches_floats = False
        self._unreached: set[object] = set()

    @contextmanager
    def following(self) -> Iterator[Shadows]:
        before, _state.open = _state.open, (tape.state.tape, self)
        try:
            with self:
                yield self
        finally:
            _state.open = before

    def follows(self, payload: torch.Tensor) -> bool:
        """Whether `payload` is an integer tensor with a shadow."""
        found = self._by_base.get(id(view_base(payload)))
        # A view in a dtype of another size reads bits, not numbers.
        return found is not None and is_integral(payload.dtype) and payload.itemsize == found.base.itemsize

    def carries(self, payload: torch.Tensor) -> bool:
        """Whether a gradient of `payload`, of any dtype, can reach an integer tensor."""
        if not (self._reaches_floats and payload.requires_grad):
            return self.follows(payload)
        pending, seen = [payload.grad_fn], set[object]()
        while pending:
            if (node := pending.pop()) is not None and node not in seen and node not in self._unreached:
                if hasattr(node, "from_integers"):
                    return True
                seen.add(node)
                pending += [earlier for earlier, _ in node.next_functions]
        self._unreached |= seen
        return False

    def as_float(
        self, payload: torch.Tensor, dtype: torch.dtype = torch.float64, *, truncating: bool = False
    ) -> torch.Tensor:
        """A float copy of an integer tensor, whose gradient goes to the shadow."""
        values = payload.detach().to(dtype)
        if not self.follows(payload):
            return values
        shadow = self._by_base[id(view_base(payload))].part(payload)
        return _linked(values, shadow, payload.dtype if truncating else None)

    def own_shadow(self, payload: torch.Tensor) -> torch.Tensor | None:
        """The flat tensor that all of `payload`'s gradient reaches, and nothing else; if there is one."""
        found = self._by_base.get(id(payload))
        return found.flat if found is not None and found.covers(payload) else None

    def attach(self, payload: torch.Tensor, shadow: torch.Tensor) -> None:
        """From now on, the gradient of these elements of `payload`'s memory goes to `shadow`."""
        base = view_base(payload)
        found = self._by_base.get(id(base))
        if not payload.numel() or (found is None and not shadow.requires_grad):
            return
        if found is None:
            span = 1 + sum((size - 1) * step for size, step in zip(base.shape, base.stride(), strict=True))
            nothing = torch.zeros((), dtype=torch.float64, device=base.device)
            found = _Shadow(base, nothing.expand(span), cast(int, base.storage_offset()))
        if found.covers(payload):
            found = found._replace(flat=shadow.to(torch.float64).contiguous().view(-1))
        else:
            found = found._replace(flat=found.flat.clone(memory_format=torch.contiguous_format))
            found.part(payload).copy_(shadow)
        self._by_base[id(base)] = found

    def note_floats(self) -> None:
        """Some float result has been computed from what `as_float` gave."""
        self._reaches_floats = True

    def __torch_function__(
        self,
        func: _Function,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> object:
        name, kwargs = func.__name__.partition(".")[0], kwargs or {}
        if name == "__get__":
            return func(*args, **kwargs)
        is_live = self.carries if name in _CASTS else self.follows
        operands = _tensors((*args, *kwargs.values()))
        if not any(map(is_live, operands)) or has_no_gradient(func) or current() is not self:
            return func(*args, **kwargs)
        if not torch.is_grad_enabled():
            return _replaced(func(*args, **kwargs), self._stopped_if_view)
        if name in _WRITING_OPERATORS or (name.endswith("_") and not name.endswith("__")):
            return self._write(func, operands[0], args, kwargs)
        result = func(*args, **kwargs)
        # A view needs nothing: it finds the shadow by its base.
        old = {id(view_base(operand)) for operand in operands}
        live = [operand for operand in operands if is_live(operand)]
        if not any(id(view_base(made)) not in old and _can_follow(made, live) for made in _tensors([result])):
            return result
        rerun = self._with_floats(func, args, kwargs)
        if rerun is None:
            return result
        shadows = iter(_tensors([rerun[1]]))
        return _replaced(result, lambda made: self._joined(made, next(shadows)))

    def _stopped_if_view(self, made: torch.Tensor) -> torch.Tensor:
        return made.detach() if view_base(made) is not made and self.follows(made) else made

    def _joined(self, made: torch.Tensor, shadow: torch.Tensor) -> torch.Tensor:
        if not shadow.requires_grad or shadow.shape != made.shape:
            return made
        if is_integral(made.dtype):
            self.attach(made, shadow)
            return made
        self.note_floats()
        return _linked(made, shadow)

    def _write(
        self, func: _Function, target: torch.Tensor, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> object:
        if not is_integral(target.dtype):
            rerun = self._with_floats(func, args, kwargs, target.dtype)
            if rerun is None:
                return func(*args, **kwargs)
            self.note_floats()
            return rerun[1]
        rerun = self._with_floats(func, args, kwargs, written=True)
        result = func(*args, **kwargs)
        # What has no float form, a bitwise operator for one, leaves a constant.
        written = _tensors(rerun[0])[0] if rerun else torch.zeros_like(target, dtype=torch.float64)
        self.attach(target, written)
        return result

    def _with_floats(
        self,
        func: _Function,
        args: Sequence[object],
        kwargs: Mapping[str, object],
        dtype: torch.dtype = torch.float64,
        written: bool = False,
    ) -> tuple[list[object], object] | None:
        """The arguments and result of `func` with floats for as many of its integers as it takes so.

        Those that it refuses are its indices and masks. None if that leaves nothing with a gradient.
        """
        given = [
            dtype if isinstance(value, torch.dtype) and is_integral(value) else value
            for value in (*args, *kwargs.values())
        ]
        held = [_tensors([value]) for value in given]
        places = [at for at, tensors in enumerate(held) if any(is_integral(t.dtype) for t in tensors)]
        name = func.__name__.partition(".")[0]
        if name.strip("_") in _FLOOR_DIVISIONS:
            return None
        from_floats = name in _CASTS and any(t.requires_grad and self.carries(t) for t in _tensors(given))
        promotes = name in _FLOAT_CASTS or any(map(_is_float, (*args, *kwargs.values())))

        def convert(tensor: torch.Tensor) -> torch.Tensor:
            if not is_integral(tensor.dtype):
                return tensor
            real = self.as_float(tensor, dtype, truncating=promotes)
            if real.requires_grad and tensor.itemsize == 8 and not promotes and _COMPARING.search(name):
                values = real.detach()
                real.register_hook(lambda g: _refuse_inexact(values.masked_fill(g == 0, 0)))
            return real

        # A cast that names its dtype would make integers again.
        run: _Function = torch.Tensor.double if name in _INTEGER_CASTS else func
        for count in range(len(places), -1, -1):
            for chosen in itertools.combinations(places, count):
                if written and 0 not in chosen:
                    continue
                if not (from_floats or any(self.follows(t) for at in chosen for t in held[at])):
                    continue
                trial = [_replaced(x, convert) if at in chosen else x for at, x in enumerate(given)]
                keywords = dict(zip(kwargs, trial[len(args) :], strict=True))
                try:
                    return trial, run(*trial[: len(args)], **keywords)
                except (IndexError, RuntimeError, TypeError, ValueError):
                    continue
        return None


def _is_float(argument: object) -> bool:
    """Whether this argument of an operator makes it cast its integers to floats."""
    if isinstance(argument, tuple | list):
        return any(map(_is_float, argument))
    dtype = argument.dtype if isinstance(argument, torch.Tensor) else argument
    return not is_integral(dtype) if isinstance(dtype, torch.dtype) else isinstance(argument, float)


def _can_follow(made: torch.Tensor, live: Sequence[torch.Tensor]) -> bool:
    """As with floats, a bool that is computed from numbers has no gradient; nor has a cast between floats."""
    if made.dtype is torch.bool:
        return any(operand.dtype is torch.bool for operand in live)
    return is_integral(made.dtype) or any(is_integral(operand.dtype) for operand in live)


class _State(threading.local):
    open: tuple[tape.Tape, Shadows] | None = None


_state = _State()


def current() -> Shadows | None:
    """The shadows of the running transforms, if any of them differentiates by an integer tensor."""
    found = _state.open
    return found[1] if found is not None and found[0] is tape.state.tape else None


def restored(values: torch.Tensor, shadow: torch.Tensor) -> torch.Tensor:
    """The integers `values`, whose gradient goes to `shadow` if a transform follows integers."""
    result = values.detach()
    if (shadows := current()) is not None and torch.is_grad_enabled():
        result = result.clone() if has_overlap(result) else result
        shadows.attach(result, shadow)
    return result


def cast_from(floats: torch.Tensor, integers: torch.Tensor) -> torch.Tensor:
    """The result of a cast, through which MindSpore passes the gradient as it is."""
    if (tracer := staging.state.tracer) is not None:
        integers = tracer.straight_through(integers, floats)
    state = tape.state.tape
    if not (floats.requires_grad and state.follow_integers and state.recording and torch.is_grad_enabled()):
        return integers
    if type(floats.grad_fn).__name__.startswith(_ROUNDINGS):
        return integers
    state.follow_integers()
    return restored(integers, floats)


def truncated(gradient: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """A float gradient in an integer dtype. It wraps as integers do, and can be differentiated again."""
    _refuse_inexact(values := gradient.detach())
    return restored(_to_integers(values, dtype), gradient)


def quotient_of(result: torch.Tensor, x: torch.Tensor, y: torch.Tensor | float) -> torch.Tensor:
    """`result`, which is `x / y` or that truncated to integers, with the gradient of `x / y`."""
    if (shadows := current()) is None or not is_integral(result.dtype):
        return result
    return restored(result, shadows.as_float(x) / (shadows.as_float(y) if isinstance(y, torch.Tensor) else y))
