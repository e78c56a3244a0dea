"""Kernels written as Python loops over tensors. Numba compiles them, if it is installed."""

import ast
import functools
import inspect
import math
import textwrap
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from types import FunctionType
from typing import Any

import numpy as np

from zoospore._core import nested
from zoospore._core.dtypes import FROM_NUMPY
from zoospore._core.notices import warn_once
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions import calling, registration

_LOOPS = ("serial", "parallel", "vectorize", "reduce", "unroll")
_OF_NUMPY = (
    "exp expm1 log sqrt power sin cos tanh floor ceil trunc sign isnan isinf isfinite "
    "int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
)
_WRITTEN_OUT: dict[str, Callable[..., Any]] = {
    "allocate": lambda shape, dtype=np.float32, scope="global": np.zeros(shape, dtype),
    "output_tensor": lambda shape, dtype=np.float32: np.zeros(shape, dtype),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 0.5 + 0.5 * np.tanh(0.5 * x),
    "ceil_div": lambda a, b: -(-a // b),
}
#: The names that a kernel uses without importing them.
_INTRINSICS: dict[str, Any] = (
    dict.fromkeys(_LOOPS, range)
    | {name: getattr(np, name) for name in _OF_NUMPY.split()}
    | {"atan": np.arctan, "atan2": np.arctan2, "erf": math.erf, "grid": np.ndindex}
    | {"block_realize": nullcontext}
    | _WRITTEN_OUT
)


class _ForNumba(ast.NodeTransformer):
    """Numba knows no `with`, no float16, and no dtype whose name passes through another function."""

    def visit_With(self, node: ast.With) -> list[ast.stmt]:
        self.generic_visit(node)
        return node.body

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        is_dtype = isinstance(node.value, str) and node.value.rstrip("0123456789") in ("int", "uint", "float")
        return ast.Name(str(node.value), ast.Load()) if is_dtype else node


class _Outline(ast.NodeTransformer):
    """Leaves out the loops and the writes to elements, so that only the outputs' allocation remains."""

    def visit(self, node: ast.AST) -> Any:
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        if isinstance(node, ast.For | ast.While) or isinstance(target, ast.Subscript):
            return ast.Pass()
        return self.generic_visit(node)


class Kernel:
    """Calling it runs the function as Python, on NumPy arrays. `ops.Custom` uses its compiled form."""

    def __init__(self, function: FunctionType, reg_info: Any) -> None:
        if not isinstance(function, FunctionType):
            raise TypeError(f"For 'kernel', expected a function, but got {type(function).__name__}.")
        functools.update_wrapper(self, function)
        self._function = function
        if reg_info is not None:
            self.reg_info = registration.records_in("kernel", reg_info)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._python(*args, **kwargs)

    @functools.cached_property
    def _python(self) -> Callable[..., Any]:
        f = self._function
        return FunctionType(
            f.__code__, f.__globals__ | _INTRINSICS, f.__name__, f.__defaults__, f.__closure__
        )

    def _rewritten(self, change: ast.NodeTransformer, names: dict[str, Any]) -> Callable[..., Any] | None:
        """None if the function's source cannot be found."""
        original = self._function
        try:
            tree = ast.parse(textwrap.dedent(inspect.getsource(original)))
        except (OSError, SyntaxError):
            return None
        if not isinstance(definition := tree.body[0], ast.FunctionDef):
            return None
        definition.decorator_list = []
        ast.increment_lineno(
            ast.fix_missing_locations(change.visit(tree)), original.__code__.co_firstlineno - 1
        )
        scope = original.__globals__ | names | dict(inspect.getclosurevars(original).nonlocals)
        exec(compile(tree, original.__code__.co_filename, "exec"), scope)
        made: Callable[..., Any] = scope[definition.name]
        return made

    @functools.cached_property
    def _outline(self) -> Callable[..., Any]:
        return self._rewritten(_Outline(), _INTRINSICS) or self._python

    @functools.cached_property
    def _native(self) -> Callable[..., Any]:
        name = self._function.__name__
        try:
            import numba
        except ImportError:
            warn_once("Hybrid kernels run as Python, which is slow. To compile them, install numba.")
            return self._python
        helpers = {key: numba.njit(helper) for key, helper in _WRITTEN_OUT.items()}
        function = self._rewritten(_ForNumba(), _INTRINSICS | helpers | {"float16": np.float32})
        if function is None:
            warn_once(
                f"The source of the kernel {name} cannot be found, so it runs as Python, which is slow."
            )
            return self._python
        compiled: Callable[..., Any] = numba.njit(function, boundscheck=True, error_model="numpy")
        return compiled

    def run(self, *args: Any) -> Any:
        """The compiled function. Floats narrower than float32 are computed in float32."""

        def widened(x: Any) -> Any:
            narrow = isinstance(x, np.ndarray) and x.dtype.kind not in "biu" and x.itemsize < 4
            return x.astype(np.float32) if narrow else x

        return self._native(*map(widened, args))

    def infer(self, args: Sequence[Any]) -> calling.Results:
        """The types of what the function allocates and returns for such arguments."""

        def stand_in(x: Any) -> Any:
            return np.broadcast_to(np.ones((), x.dtype._numpy), x.shape) if isinstance(x, Tensor) else x

        with np.errstate(all="ignore"):
            made = self._outline(*nested.map_leaves(stand_in, tuple(args)))
        shapes = nested.map_leaves(lambda array: array.shape, made)
        dtypes = nested.map_leaves(lambda array: FROM_NUMPY[array.dtype], made)
        return calling.infer("Custom", shapes, dtypes, args)


def kernel(fn: Any = None, reg_info: Any = None, compile_attrs: dict[str, Any] | None = None) -> Any:
    """Decorates a function that loops over its inputs and returns what `output_tensor` made.

    `compile_attrs` tune MindSpore's kernel generator and change no result.
    """
    if not isinstance(compile_attrs, dict | None):
        raise TypeError(f"For 'kernel', 'compile_attrs' must be a dict, but got {compile_attrs!r}.")
    return functools.partial(Kernel, reg_info=reg_info) if fn is None else Kernel(fn, reg_info)
