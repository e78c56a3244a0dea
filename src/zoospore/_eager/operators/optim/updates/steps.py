"""Running a rule on a whole weight or on some rows, and the arithmetic that rules share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import torch

from zoospore._core import checks, promotion, staging, tape
from zoospore._core.dtypes import is_integral
from zoospore._core.holder import Holder, unwrap, wrap

if TYPE_CHECKING:
    from zoospore._eager.tensor.tensor import Tensor

#: A hyperparameter: a number, or a 0-d payload in a graph and on a GPU.
Setting = float | torch.Tensor
Rule = Callable[..., object]


def _as_number(payload: torch.Tensor) -> Setting | None:
    """Where reading is free, a number saves torch a temporary of the weight's size."""
    return payload.item() if payload.is_cpu else None


@staging.with_eager_form(_as_number)
def _as_setting(payload: torch.Tensor) -> Setting:
    return (payload.detach() if payload.requires_grad else payload).reshape(())


def setting(operator: str, value: Any) -> Any:
    """A one-element Tensor as a `Setting`; anything else as it is."""
    if not isinstance(value, Holder):
        return value
    payload = value._data
    if payload.numel() != 1:
        raise ValueError(f"For '{operator}', expected a scalar, but got shape {tuple(payload.shape)}.")
    return _as_setting(payload)


def _checked(operator: str, value: Tensor, shape: Sequence[int]) -> torch.Tensor:
    g = unwrap(operator, value, "gradient")
    if g.shape != shape:
        raise ValueError(f"For '{operator}', the gradient has shape {tuple(g.shape)}, not {tuple(shape)}.")
    return g.detach() if g.requires_grad else g


def _writable(operator: str, state: Sequence[Tensor | None]) -> list[Any]:
    """The payloads of a weight and of state in its shape."""
    payloads: list[Any] = []
    for part in state:
        if part is None:
            payloads.append(None)
            continue
        if not isinstance(part, Holder):
            raise TypeError(f"For '{operator}', a variable must be a Tensor, but got {type(part).__name__}.")
        payloads.append(tape.for_update(part))
    shape = payloads[0].shape
    for payload in payloads[1:]:
        if payload is not None and payload.shape != shape:
            raise ValueError(
                f"For '{operator}', a state has shape {tuple(payload.shape)}, not {tuple(shape)}."
            )
    return payloads


def _is_whole(value: object) -> bool:
    return is_integral(value.dtype) if isinstance(value, torch.Tensor) else isinstance(value, int)


def _working_dtype(operator: str, weight: torch.Tensor, settings: Sequence[object]) -> torch.dtype:
    """Integer weights take integer settings alone: a step of a fraction would be lost without a word."""
    if not is_integral(weight.dtype):
        return torch.promote_types(weight.dtype, torch.float32)
    if weight.dtype is torch.bool or not all(each is None or _is_whole(each) for each in settings):
        checks.floating(operator, weight)
    return torch.float64


def _run(operator: str, rule: Rule, stored: list[Any], g: torch.Tensor, settings: Sequence[Any]) -> None:
    """16-bit weights and state are updated in float32, where an `eps` of 1e-8 is not zero."""
    numbers = [setting(operator, value) if isinstance(value, Holder) else value for value in settings]
    if all(part is None or part.dtype is torch.float32 for part in (g, *stored)):
        rule(stored[0], g, *stored[1:], *numbers)
        return
    dtype = _working_dtype(operator, stored[0], numbers)
    working = [part if part is None else part.to(dtype) for part in stored]
    rule(working[0], g.to(dtype), *working[1:], *numbers)
    for part, result in zip(stored, working, strict=True):
        if result is not None and part is not result:
            part.copy_(result.long() if is_integral(part.dtype) else result)


def apply(
    operator: str,
    rule: Rule,
    state: Sequence[Tensor | None],
    gradient: Tensor,
    *settings: Any,
    summaries: Sequence[Tensor] = (),
) -> None:
    """`state` is the weight and what the rule keeps in its shape; `summaries`, what it keeps in others."""
    stored = _writable(operator, state)
    for summary in summaries:
        stored += _writable(operator, [summary])
    _run(operator, rule, stored, _checked(operator, gradient, stored[0].shape), settings)


def _rows(
    operator: str, weight: torch.Tensor, values: Tensor, indices: Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    rows = checks.indices(operator, unwrap(operator, indices, "indices"))
    checks.rank(operator, rows, 1)
    # The gradients of a repeated row are summed.
    g = _checked(operator, values, (rows.shape[0], *weight.shape[1:]))
    return rows.contiguous(), g.long() if is_integral(g.dtype) else promotion.widened(g)


def apply_to_rows(
    operator: str, rule: Rule, state: Sequence[Tensor | None], values: Tensor, indices: Tensor, *settings: Any
) -> None:
    """Only the rows `indices` change. The gradients of a repeated row are summed first."""
    stored = _writable(operator, state)
    rows, g = _rows(operator, stored[0], values, indices)
    # Repeats share a slot and so compute the same result, which keeps every shape fixed.
    slots = torch.searchsorted(rows.sort().values, rows)
    merged = torch.zeros_like(g).index_add(0, slots, g).index_select(0, slots)
    picked = [None if part is None else checks.run(operator, part.index_select, 0, rows) for part in stored]
    _run(operator, rule, picked, merged, settings)
    for part, result in zip(stored, picked, strict=True):
        if part is not None:
            part.index_copy_(0, rows, result)


def densified(operator: str, weight: Tensor, values: Tensor, indices: Tensor) -> Tensor:
    """The gradient of the whole weight, from that of some rows."""
    w = unwrap(operator, weight)
    rows, g = _rows(operator, w, values, indices)
    return wrap(checks.run(operator, g.new_zeros(w.shape).index_add, 0, rows, g).to(values._data.dtype))


def plain(*variables: Tensor) -> tuple[Tensor, ...]:
    """What a Primitive returns: Tensors that share the variables' memory, and are not Parameters."""
    return tuple([wrap(staging.detach(variable._data)) for variable in variables])


def as_payload(value: Setting, like: torch.Tensor) -> torch.Tensor:
    """For arithmetic that Python's numbers lack, or in which they raise on a zero."""
    return value.to(like.dtype) if isinstance(value, torch.Tensor) else like.new_full((), value)


def add_scaled(x: torch.Tensor, y: torch.Tensor, scale: Setting) -> torch.Tensor:
    """`x += scale * y`."""
    return x.add_(y * scale) if isinstance(scale, torch.Tensor) else x.add_(y, alpha=scale)


def _accumulate_in_one_pass(total: torch.Tensor, value: torch.Tensor, decay: Setting) -> torch.Tensor | None:
    return None if isinstance(decay, torch.Tensor) else torch.add(value, total, alpha=decay, out=total)


@staging.with_eager_form(_accumulate_in_one_pass)
def accumulate(total: torch.Tensor, value: torch.Tensor, decay: Setting) -> torch.Tensor:
    """`total = decay * total + value`."""
    return total.mul_(decay).add_(value)


def descend(
    w: torch.Tensor, direction: torch.Tensor, rate: Setting, divisor: torch.Tensor | None = None
) -> None:
    """`w -= rate * direction / divisor`."""
    if divisor is None:
        add_scaled(w, direction, -rate)
    elif isinstance(rate, torch.Tensor):
        w.addcdiv_(direction * rate, divisor, value=-1)
    else:
        w.addcdiv_(direction, divisor, value=-rate)


def average(mean: torch.Tensor, value: torch.Tensor, decay: Setting) -> torch.Tensor:
    """Moves a running mean towards `value`."""
    return add_scaled(mean.mul_(decay), value, 1 - decay)


def average_square(mean: torch.Tensor, value: torch.Tensor, decay: Setting) -> torch.Tensor:
    """Moves a running mean towards the square of `value`."""
    if isinstance(decay, torch.Tensor):
        return mean.mul_(decay).addcmul_(value * (1 - decay), value)
    return mean.mul_(decay).addcmul_(value, value, value=1 - decay)
