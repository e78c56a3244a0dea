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
    """Makes a function that gives the gradients of `fn`, by its arguments, by weights or by both.

    Args:
        fn: a function or a Cell. The sum of all elements of its outputs is differentiated.
        grad_position: the position of the argument to differentiate by, a tuple of them, or None.
        weights: the Parameter or Parameters to differentiate by, or None.
        has_aux: whether only the first output counts, and the others are passed along.
        return_ids: whether each gradient comes as a pair, after its position or its Parameter's name.
        sens_param: whether the gradient of the outputs is given, as the last argument or as `sens`.

    Returns:
        A function of `fn`'s arguments. It gives a Tensor for one position, a tuple for several or for a list
        of weights, and for both a pair of those. Each gradient has the shape of its Tensor. With `has_aux` it
        gives `(gradients, other outputs)`.

    Examples:
        >>> ms.grad(lambda x: x**3)(Tensor([1.0, 2.0])).tolist()
        [3.0, 12.0]
        >>> by_x, by_y = ms.grad(lambda x, y: x * y, (0, 1))(Tensor(2.0), Tensor(5.0))
        >>> by_x.item(), by_y.item()
        (5.0, 2.0)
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
    """Makes a function that gives both the outputs of `fn` and their gradients.

    The gradient is that of the sum of all the outputs' elements. The new function takes the arguments of
    `fn`, and is compiled as a whole in GRAPH_MODE or if `fn` is compiled.

    Args:
        fn: a function or a Cell.
        grad_position: the position of the argument to differentiate by, a tuple of positions, or None. The
            default is the first argument, so pass None for the weights' gradients alone.
        weights: a Parameter, or a tuple or list of them, to differentiate by.
        has_aux: whether only the first output counts. The others are still returned.
        return_ids: whether each gradient is paired with its position or its weight's name, for `ms.get_grad`.
        sens_param: whether the gradient of the outputs is given, as the last argument or the keyword `sens`.

    Returns:
        A function that returns `(outputs, gradients)`. The gradients are a Tensor for one position or one
        Parameter, and a tuple for several. With both positions and weights they are the pair
        `(by_inputs, by_weights)`.

    Examples:
        >>> weight = ms.Parameter(Tensor([3.0]), name="weight")
        >>> def loss_of(x):
        ...     return ((weight * x) ** 2).sum()
        >>> loss, gradients = ms.value_and_grad(loss_of, None, [weight])(Tensor([2.0]))
        >>> print(loss, gradients[0])
        36.0 [24.]
    """
    return _gradient(fn, grad_position, weights, has_aux, return_ids, True, sens_param)


class GradOperation:
    """Makes gradient functions: by the first input, by all inputs, by weights, or by both.

    The gradient is that of the sum of all the outputs' elements. `ms.grad` and `ms.value_and_grad` do the
    same in one step.

    Args:
        get_all: whether to differentiate by every Tensor input, not by the first alone.
        get_by_list: whether to differentiate by `weights`. The inputs then count only with `get_all`.
        sens_param: whether the gradient of the outputs is given, as the last argument or the keyword `sens`.

    Inputs:
        fn: a function or a Cell.
        weights: the Parameters for `get_by_list`. By default they are the trainable ones of the Cell, or
            those that the function names.

    Outputs:
        A function that takes the arguments of `fn`. It returns one gradient; a tuple of them with `get_all`
        or `get_by_list`; or the pair `(by_inputs, by_weights)` with both.

    Examples:
        >>> def area(width, height):
        ...     return width * height
        >>> print(ops.GradOperation()(area)(Tensor(2.0), Tensor(5.0)))
        5.0
        >>> print(*ops.GradOperation(get_all=True)(area)(Tensor(2.0), Tensor(5.0)))
        5.0 2.0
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
