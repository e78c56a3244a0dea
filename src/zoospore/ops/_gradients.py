"""The gradient functions, which are compiled as a whole in GRAPH_MODE or around a compiled function."""

import inspect
from collections.abc import Callable, Hashable
from types import FunctionType, MethodType
from typing import Any

from zoospore._cell.calls import with_gradient_hook
from zoospore._cell.cell import Cell
from zoospore._core import staging
from zoospore._core.custom_gradient import with_hook
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.autodiff import replay
from zoospore._eager.autodiff.gradients import Function, Gradient, Weights, differentiate, weight_list
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore._jit import fallback
from zoospore._jit.jit import CompiledFunction, declaration_of, wants_graphs
from zoospore._jit.sharing import Derived, cached_on
from zoospore.ops._primitive import Primitive


class _Derivative(Derived):
    """`settings` tells derivatives of `fn` apart, so that asking for one again does not compile it again."""

    def __init__(self, fn: Function, derivative: Function, settings: tuple[Any, ...]) -> None:
        self._fn, self._derivative, self._settings = fn, derivative, settings
        self.__qualname__ = f"grad({getattr(fn, '__qualname__', type(fn).__name__)})"

    @staging.opaque
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        fn = self._fn
        if staging.state.tracer is None and replay.has_pass(fn):
            # A graph has its writes to Parameters built in, so it cannot repeat a pass without them.
            with fallback.eagerly():
                return self._derivative(*args, **kwargs)
        is_compiled = wants_graphs() or isinstance(fn, CompiledFunction) or getattr(fn, "_needs_graph", False)
        if staging.state.tracer is not None or not is_compiled:
            return self._derivative(*args, **kwargs)
        return cached_on(*self.home(), self._compile)(*args, **kwargs)

    def home(self) -> tuple[object, Hashable]:
        fn = self._fn
        owner, method = (fn.__self__, fn.__func__) if isinstance(fn, MethodType) else (fn, None)
        return owner, (method, self._settings)

    def _compile(self) -> CompiledFunction:
        fn = self._fn
        fullgraph = isinstance(fn, CompiledFunction) and fn.fullgraph
        return CompiledFunction(self._derivative, fullgraph, self.__qualname__, declaration_of(fn))


@staging.opaque
def _gradient(fn: Function, position: Any, weights: Weights, *flags: bool) -> Function:
    gradient = Gradient(fn, position, weights, *flags)
    chosen = None if gradient.weights is None else tuple(map(id, gradient.weights))
    return _Derivative(fn, gradient, (position, chosen, gradient.one_weight, *flags))


def grad(
    fn: Function,
    grad_position: int | tuple[int, ...] | None = 0,
    weights: Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Function:
    """A function that gives the gradient of the sum of `fn`'s outputs, by inputs, weights or both.

    With `has_aux` only the first output counts, and the others are returned after the gradients.
    With `sens_param` the gradient of the outputs is the last argument, or the keyword `sens`.
    """
    return _gradient(fn, grad_position, weights, has_aux, return_ids, False, sens_param)


def value_and_grad(
    fn: Function,
    grad_position: int | tuple[int, ...] | None = 0,
    weights: Weights = None,
    has_aux: bool = False,
    return_ids: bool = False,
    sens_param: bool = False,
) -> Function:
    """Like `grad`, but the function gives `(outputs, gradients)`."""
    return _gradient(fn, grad_position, weights, has_aux, return_ids, True, sens_param)


class GradOperation:
    """Gradients by the first input, by all (`get_all`), by weights (`get_by_list`) or by both.

    With `sens_param` the gradient of the output is the last argument, or the keyword `sens`. If no weights
    are given, they are the trainable Parameters of the Cell, or those that the function names.
    """

    def __init__(self, get_all: bool = False, get_by_list: bool = False, sens_param: bool = False) -> None:
        if not all(isinstance(flag, bool) for flag in (get_all, get_by_list, sens_param)):
            raise TypeError("For 'GradOperation', 'get_all', 'get_by_list' and 'sens_param' must be bools.")
        self.get_all, self.get_by_list, self.sens_param = get_all, get_by_list, sens_param

    def __call__(self, fn: Function, weights: Weights = None) -> Function:
        return _operation(fn, weights, self.get_all, self.get_by_list, self.sens_param)


def _own_weights(fn: Function) -> list[Tensor]:
    plain = fn if isinstance(fn, Cell) else inspect.unwrap(fn)
    owners: list[object] = [getattr(plain, "__self__", plain)]
    if isinstance(plain, FunctionType):
        named = inspect.getclosurevars(plain)
        owners = [*named.nonlocals.values(), *named.globals.values()]
    found = [p for each in owners for p in (each.get_parameters() if isinstance(each, Cell) else [each])]
    return list({id(p): p for p in found if isinstance(p, Parameter) and p.requires_grad}.values())


@staging.opaque
def _operation(
    fn: Function, weights: Weights, get_all: bool, get_by_list: bool, sens_param: bool
) -> Function:
    if get_by_list and weights is None:
        weights = _own_weights(fn)
    chosen, single = weight_list(weights) if get_by_list else [], isinstance(weights, Tensor)

    @staging.opaque
    def derivative(*args: Any, **kwargs: Any) -> Any:
        sens = kwargs.pop("sens", None) if sens_param else None
        if sens_param and sens is None:
            args, sens = args[:-1], args[-1]
        positions = range(len(args) + len(kwargs) if get_all else not get_by_list)
        _, by_position, of_weights = differentiate(fn, args, kwargs, positions, chosen, cotangents=sens)
        of_inputs, by_weight = (
            tuple(by_position.values()),
            of_weights[0] if single and chosen else tuple(of_weights),
        )
        if get_by_list:
            return (of_inputs, by_weight) if get_all else by_weight
        return of_inputs if get_all or not of_inputs else of_inputs[0]

    return _Derivative(fn, derivative, (get_all, get_by_list, sens_param, single, tuple(map(id, chosen))))


class InsertGradientOf(Primitive):
    """An identity whose gradient passes through `f`."""

    def __init__(self, f: Callable[[Tensor], Tensor | None]) -> None:
        super().__init__()
        self.f = f

    def __call__(self, x: Tensor) -> Tensor:
        return wrap(with_hook(unwrap(self.name, x), self.f))


class HookBackward(Primitive):
    """An identity that calls `hook_fn` with a tuple of its inputs' gradients."""

    def __init__(self, hook_fn: Callable[[tuple[Tensor, ...]], Any], cell_id: str = "") -> None:
        super().__init__()
        if not callable(hook_fn):
            raise TypeError(f"For 'HookBackward', the hook must be callable, but got {hook_fn!r}.")
        self.hook_fn, self.cell_id = hook_fn, cell_id

    def __call__(self, *inputs: Tensor) -> Any:
        hook = self.hook_fn
        return with_gradient_hook(
            inputs[0] if len(inputs) == 1 else inputs, lambda gradients: hook(gradients)
        )
