"""SciPy's optimizers, run on functions of Tensors with automatic gradients."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray

from zoospore._core import checks, library, promotion, staging
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.autodiff.gradients import Function, differentiate
from zoospore._eager.operators.linalg.products import of_rank
from zoospore._eager.tensor.tensor import Tensor

__all__ = ["line_search", "linear_sum_assignment", "minimize"]

_Array = NDArray[np.float64]
_NO_LIMIT = Tensor(sys.maxsize)
#: For each method, SciPy's name for it and for each of its options.
_METHODS = {
    "BFGS": ("BFGS", {"maxiter": "maxiter", "gtol": "gtol", "norm": "norm"}),
    "LBFGS": (
        "L-BFGS-B",
        {"maxiter": "maxiter", "gtol": "gtol", "history_size": "maxcor", "line_search_maxiter": "maxls"},
    ),
}


class OptimizeResults(NamedTuple):
    """What `minimize` found. `status` is 0 on success, 1 at the limit of steps, and larger otherwise."""

    x: Tensor
    success: bool
    status: int
    fun: float
    jac: Tensor
    hess_inv: Tensor | None
    nfev: int
    njev: int
    nit: int


class LineSearchResults(NamedTuple):
    """The step `a_k`, and the value and gradient there. `nit` counts the steps that widened the search."""

    failed: bool
    nit: int
    nfev: int
    ngev: int
    k: int
    a_k: float
    f_k: float
    g_k: Tensor
    status: int


def _array(value: Any) -> _Array:
    return np.array(to_payload(value, torch.float64).numpy(force=True), np.float64).ravel()


class _Objective:
    """A function of a Tensor like `start`, as one of a flat array. Each point is evaluated once in a row."""

    def __init__(
        self, operator: str, func: Function, jac: Function | None, start: Tensor, args: Sequence[Any] = ()
    ) -> None:
        staging.eager_only(f"'{operator}' runs for a number of steps that depends on values")
        self._func, self._jac, self._args = func, jac, args
        self._like = promotion.as_float(unwrap(operator, start, "the starting point"))
        self._last: tuple[_Array, float, _Array] | None = None
        self.evaluations = 0

    def tensor(self, array: _Array) -> Tensor:
        return wrap(to_payload(array, self._like.dtype).reshape(self._like.shape))

    def __call__(self, point: _Array) -> tuple[float, _Array]:
        if self._last is None or not np.array_equal(point, self._last[0]):
            arguments = (self.tensor(point), *self._args)
            if self._jac is None:
                value, gradients, _ = differentiate(self._func, arguments, {}, (0,), ())
                gradient = gradients[0]
            else:
                value, gradient = self._func(*arguments), self._jac(*arguments)
            self._last = point.copy(), _array(value).item(), _array(gradient)
            self.evaluations += 1
        return self._last[1:]


def minimize(
    func: Function,
    x0: Tensor,
    args: Sequence[Any] = (),
    method: str | None = None,
    jac: Function | None = None,
    hess: Function | None = None,
    hessp: Function | None = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Callable[[Tensor], Any] | None = None,
    options: Mapping[str, Any] | None = None,
) -> OptimizeResults:
    """A local minimum of `func(x, *args)`, by "BFGS" or "LBFGS"."""
    from scipy import optimize

    if str(method).upper() == "LAGRANGE":
        raise NotImplementedError("For 'minimize', the method 'LAGRANGE' is not implemented.")
    name, known = _METHODS[checks.one_of("minimize", "method", str(method).upper(), _METHODS)]
    given = {"hess": hess, "hessp": hessp, "bounds": bounds, "constraints": constraints or None}
    unknown = [key for key, value in given.items() if value is not None] + sorted(
        {*(options or ())} - {*known}
    )
    if unknown:
        raise NotImplementedError(f"For 'minimize', '{unknown[0]}' is not implemented for {method}.")
    settings = {"gtol": 1e-5 if tol is None else tol} | ({} if name == "BFGS" else {"maxcor": 20, "ftol": 0})
    settings |= {known[key]: value for key, value in (options or {}).items() if value is not None}
    objective = _Objective("minimize", func, jac, x0, args)
    report = None if callback is None else lambda point: callback(objective.tensor(point))
    found = optimize.minimize(objective, _array(x0), method=name, jac=True, callback=report, options=settings)
    x, count = objective.tensor(found.x), objective.evaluations
    hess_inv = Tensor(found.hess_inv, x.dtype) if name == "BFGS" else None
    return OptimizeResults(
        x,
        bool(found.success),
        int(found.status),
        float(found.fun),
        objective.tensor(found.jac),
        hess_inv,
        count,
        count,
        found.nit,
    )


def line_search(
    f: Function,
    xk: Tensor,
    pk: Tensor,
    jac: Function | None = None,
    gfk: Tensor | None = None,
    old_fval: Tensor | float | None = None,
    old_old_fval: Tensor | float | None = None,
    c1: float = 1e-4,
    c2: float = 0.9,
    maxiter: int = 20,
) -> LineSearchResults:
    """A step from `xk` along `pk` that meets the strong Wolfe conditions, or 1 if none is found."""
    from scipy import optimize

    objective = _Objective("line_search", f, jac, xk)
    start, direction = _array(xk), _array(pk)
    value, gradient = (
        objective(start) if gfk is None or old_fval is None else (_array(old_fval).item(), _array(gfk))
    )
    earlier = None if old_old_fval is None else _array(old_old_fval).item()
    reaches = [0.0]

    def value_at(point: _Array) -> float:
        if (reach := float(np.abs(point - start).sum())) > reaches[-1]:
            reaches.append(reach)
        return objective(point)[0]

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        step, *_, slope = optimize.line_search(
            value_at,
            lambda point: objective(point)[1],
            start,
            direction,
            gradient,
            value,
            earlier,
            c1=c1,
            c2=c2,
            maxiter=maxiter,
        )
    failed, status = slope is None, 1 if step is None else 3 if slope is None else 0
    step = 1.0 if step is None else float(step)
    value, gradient = objective(start + step * direction)
    iterations, count = len(reaches) - 1, objective.evaluations
    return LineSearchResults(
        failed, iterations, count, count, iterations + 1, step, value, objective.tensor(gradient), status
    )


@library.define("linear_sum_assignment(Tensor costs, Tensor limit, bool maximize) -> Tensor")
def _assignment(costs: torch.Tensor, limit: torch.Tensor, maximize: bool) -> torch.Tensor:
    from scipy import optimize

    matched = optimize.linear_sum_assignment(costs[:, : max(int(limit), 0)].numpy(force=True), maximize)
    pairs = np.full((2, min(costs.shape)), -1, np.int64)
    pairs[:, : len(matched[0])] = matched
    return torch.from_numpy(pairs).to(costs.device)


def linear_sum_assignment(
    cost_matrix: Tensor, maximize: bool, dimension_limit: Tensor = _NO_LIMIT
) -> tuple[Tensor, Tensor]:
    """The rows and columns of the best matching with the first `dimension_limit` columns, padded with -1."""
    costs = staging.detach(of_rank("linear_sum_assignment", cost_matrix, "cost_matrix", 2))
    limit = checks.indices("linear_sum_assignment", to_payload(dimension_limit)).to(costs.device)
    rows, columns = _assignment(costs.to(torch.float64), limit, bool(maximize))
    return wrap(rows), wrap(columns)


# In MindSpore the function hides a submodule of its name, so `import ...linear_sum_assignment as f` gives it.
__path__: list[str] = []
sys.modules[f"{__name__}.linear_sum_assignment"] = cast(Any, linear_sum_assignment)
