"""`grad`, `value_and_grad`, `vjp` and `jvp`, with MindSpore's shapes of results."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch

from zoospore._core import staging
from zoospore._core.holder import wrap
from zoospore._eager.autodiff import replay, structures
from zoospore._eager.autodiff.pullback import Pullback
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor

Function = Callable[..., Any]
Weights = Tensor | Sequence[Tensor] | None


def weight_list(weights: Weights) -> list[Tensor]:
    listed = [] if weights is None else [weights] if isinstance(weights, Tensor) else list(weights)
    for weight in listed:
        if not isinstance(weight, Tensor):
            raise TypeError(f"'weights' must hold Parameters, but got {type(weight).__name__}.")
    return listed


def check_positions(grad_position: Any) -> tuple[int, ...]:
    positions = grad_position if isinstance(grad_position, tuple) else (grad_position,)
    if not positions or any(isinstance(p, bool) or not isinstance(p, int) for p in positions):
        raise TypeError(f"'grad_position' must be an int or a tuple of ints, but got {grad_position!r}.")
    if min(positions) < 0 or len(set(positions)) < len(positions):
        raise ValueError(f"'grad_position' must be distinct and not negative, but got {grad_position}.")
    return positions


def split_aux(outputs: Any) -> tuple[Any, tuple[Any, ...]]:
    if not isinstance(outputs, tuple | list) or len(outputs) < 2:
        raise ValueError("With has_aux=True the function must return at least two outputs.")
    return outputs[0], tuple(outputs[1:])


def _of_tensors(pairs: Sequence[tuple[object, object]]) -> list[object]:
    return [given for end, given in pairs if isinstance(end, Tensor)]


def _check_has_aux(has_aux: object) -> None:
    if not isinstance(has_aux, bool):
        raise TypeError(f"'has_aux' must be a bool, but got {has_aux!r}.")


def differentiate(
    fn: Function,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    positions: Sequence[int],
    weights: Sequence[Tensor],
    *,
    has_aux: bool = False,
    cotangents: Any = None,
) -> tuple[Any, dict[int, Any], list[Tensor]]:
    """The outputs, the gradient for each position that holds a Tensor, and those of the weights.

    The keywords have the positions after those of `args`.
    """
    inputs = [*args, *kwargs.values()]
    # The default position does not ask a function for an argument.
    if max(positions, default=0) >= max(len(inputs), 1):
        raise IndexError(f"'grad_position' is {max(positions)}, but there are {len(inputs)} arguments.")
    chosen = [p for p in positions if inputs and structures.has_gradient(inputs[p])]
    pullback, given = Pullback(weights), list(inputs)
    with_numbers = bool(chosen) and structures.are_numbers_variables()
    with pullback.recording():
        for position in chosen:
            point = structures.as_tensors(inputs[position]) if with_numbers else inputs[position]
            given[position] = structures.refilled(point, pullback.argument)
        last = replay.last_pass(fn, args, kwargs, pullback)
        if last is not None and max(chosen, default=-1) >= len(args):
            last.last.record = None
        named = dict(zip(kwargs, given[len(args) :], strict=True))
        with nullcontext() if last is None else replay.repeating(last):
            outputs = staging.callee(fn, mixed=cotangents is None)(*given[: len(args)], **named)
        main, aux = split_aux(outputs) if has_aux else (outputs, ())
        pairs = [] if cotangents is None else structures.paired(main, cotangents)
        seeds = None if cotangents is None else _of_tensors(pairs)
        of_arguments, of_weights = pullback.gradients(pullback.ends(main), seeds)
    outputs = (
        (pullback.release(main), *pullback.release(aux, stop=True)) if has_aux else pullback.release(main)
    )
    flat = iter(of_arguments)
    return outputs, {p: structures.gradient_of(inputs[p], flat.__next__, pairs) for p in chosen}, of_weights


class Gradient:
    """The function that `grad` or `value_and_grad` returns."""

    def __init__(
        self,
        fn: Function,
        grad_position: Any,
        weights: Weights,
        has_aux: bool,
        return_ids: bool,
        with_value: bool,
        sens_param: bool = False,
    ) -> None:
        if grad_position is None and weights is None:
            raise ValueError("'grad_position' and 'weights' cannot both be None.")
        if not callable(fn):
            raise TypeError(f"Only a function or a Cell can be differentiated, but got {type(fn).__name__}.")
        _check_has_aux(has_aux)
        self.fn, self.has_aux, self.return_ids, self.with_value = fn, has_aux, return_ids, with_value
        self.positions = () if grad_position is None else check_positions(grad_position)
        self.weights = None if weights is None else tuple(weight_list(weights))
        self.one_weight, self.sens_param = isinstance(weights, Tensor), sens_param

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        weights, sens = self.weights or (), kwargs.pop("sens", None) if self.sens_param else None
        if self.sens_param and sens is None:
            args, sens = args[:-1], args[-1]
        outputs, by_position, of_weights = differentiate(
            self.fn, args, kwargs, self.positions, weights, has_aux=self.has_aux, cotangents=sens
        )
        inputs = tuple(by_position.items() if self.return_ids else by_position.values())
        parts: list[Any] = [inputs[0] if len(inputs) == 1 else inputs] if self.positions else []
        if self.weights is not None:
            names = [getattr(weight, "name", None) for weight in weights]
            each = tuple(zip(names, of_weights, strict=True) if self.return_ids else of_weights)
            parts.append(each[0] if self.one_weight else each)
        gradients = parts[0] if len(parts) == 1 else tuple(parts)
        if self.with_value:
            return outputs, gradients
        return (gradients, outputs[1:]) if self.has_aux else gradients


def get_grad(gradients: Any, identifier: int | Parameter) -> Any:
    """Picks the gradient of a position or a Parameter from a result made with `return_ids=True`."""
    if isinstance(identifier, bool) or not isinstance(identifier, int | Parameter):
        raise TypeError(f"For 'get_grad', expected a position or a Parameter, but got {identifier!r}.")
    key = identifier.name if isinstance(identifier, Parameter) else identifier
    pending = [gradients]
    while pending:
        if isinstance(item := pending.pop(), tuple):
            if len(item) == 2 and type(item[0]) is type(key) and item[0] == key:
                return item[1]
            pending += item
    raise RuntimeError(f"For 'get_grad', there is no gradient for {key!r}. Was return_ids=True given?")


def vjp(fn: Function, *inputs: Tensor, weights: Weights = None, has_aux: bool = False) -> tuple[Any, ...]:
    """The outputs of `fn`, and a function from their gradients to those of the inputs (and weights)."""
    if not all(isinstance(value, Tensor | tuple | list) for value in inputs):
        raise TypeError("For 'vjp', every input must be a Tensor, or a tuple or list, which is a constant.")
    _check_has_aux(has_aux)
    pullback = Pullback(weight_list(weights))
    with pullback.recording():
        outputs = staging.callee(fn)(*(pullback.argument(x) if isinstance(x, Tensor) else x for x in inputs))
        main, aux = split_aux(outputs) if has_aux else (outputs, ())
        ends = pullback.ends(main)
    tracer = staging.state.tracer

    def pull(*cotangents: Any) -> Any:
        if staging.state.tracer is not tracer:
            staging.eager_only("a vjp function is used outside the code that made it")
        seeds = _of_tensors(structures.paired(main, cotangents[0] if len(cotangents) == 1 else cotangents))
        with pullback.recording():
            of_inputs, of_weights = pullback.gradients(ends, seeds, again=True)
        if weights is None:
            return tuple(of_inputs)
        return tuple(of_inputs), of_weights[0] if isinstance(weights, Tensor) else tuple(of_weights)

    extra = [pullback.release(aux[0] if len(aux) == 1 else aux, stop=True)] if has_aux else []
    return pullback.release(main), pull, *extra


def jvp(fn: Function, inputs: Any, v: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """The outputs of `fn`, and their derivative in the direction `v`.

    The vjp is linear in its cotangent, so its own vjp is the jvp. That way `bprop` and hooks apply too.
    """
    points, directions = (
        list(value) if isinstance(value, tuple | list) else [value] for value in (inputs, v)
    )
    if not all(isinstance(value, Tensor) for value in (*points, *directions)):
        raise TypeError("For 'jvp', 'inputs' and 'v' must be Tensors, or tuples or lists of them.")
    if [point.shape for point in points] != [direction.shape for direction in directions]:
        raise ValueError("For 'jvp', 'inputs' and 'v' must be Tensors of the same shapes.")
    outer = Pullback()
    with outer.recording():
        outputs, pull, *aux = vjp(fn, *points, has_aux=has_aux)
        probes = [
            outer.argument(wrap(torch.zeros_like(tensor._data))) for tensor in structures.tensors_of(outputs)
        ]
        tangents = iter(outer.gradients(outer.ends(pull(*probes)), directions)[0])
    return outer.release(outputs), structures.refilled(outputs, lambda _: next(tangents)), *aux
