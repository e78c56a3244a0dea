"""What all optimizers share: parameter groups, learning rates, weight decay and loss scale."""

from collections.abc import Iterable, Sequence
from typing import Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._kernels import writes
from zoospore._tensor.parameter import Parameter, ParameterTuple
from zoospore._tensor.tensor import Tensor

_GROUP_KEYS = ("params", "lr", "weight_decay", "grad_centralization", "order_params")
Gradients = Sequence[Tensor]


class _RateTable(Cell):
    """One learning rate for each step."""

    def __init__(self, rates: Tensor, name: str) -> None:
        super().__init__(auto_prefix=False)
        self.learning_rate = Parameter(rates, name)

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate[global_step]


def _rate(learning_rate: Any, name: str) -> Parameter | Cell:
    if isinstance(learning_rate, Cell):
        return learning_rate
    if isinstance(learning_rate, Iterable) and not isinstance(learning_rate, Tensor | str):
        learning_rate = Tensor(list(learning_rate), dtypes.float32)
    if not isinstance(learning_rate, Tensor):
        learning_rate = Tensor(checks.number_in("Optimizer", "learning_rate", learning_rate, 0))
    checks.rank("learning_rate", learning_rate._data, 0, 1)
    return (_RateTable if learning_rate.ndim else Parameter)(learning_rate.float(), name)


def _at_step(setting: Any, step: Tensor) -> Any:
    return setting(step).reshape(()) if isinstance(setting, Cell) else setting


class Optimizer(Cell):
    """Called with the gradients of `parameters`, in that order.

    `parameters` is a list of Parameters, or of dicts with "params" and, if they differ, "lr",
    "weight_decay" and "grad_centralization". A rate is a number, a list with one for each step, or a Cell
    that maps the step to it. In a plain list, weights with "beta" or "gamma" in their names do not decay.
    """

    def __init__(
        self, learning_rate: Any, parameters: Any, weight_decay: Any = 0.0, loss_scale: float = 1.0
    ) -> None:
        super().__init__(auto_prefix=False)
        given = list(parameters or ())
        if not given:
            raise ValueError("An optimizer needs at least one Parameter.")
        if checks.number_in("Optimizer", "loss_scale", loss_scale, 0) == 0:
            raise ValueError("For 'Optimizer', 'loss_scale' must be positive.")
        self.loss_scale = loss_scale
        self.global_step = Parameter(Tensor([0], dtypes.int32), "global_step")
        self.is_group = isinstance(given[0], dict)
        groups = given if self.is_group else [{"params": given}]
        for key in (key for group in groups for key in group):
            if key not in _GROUP_KEYS:
                raise KeyError(f"A parameter group takes the keys {list(_GROUP_KEYS)}, but got {key!r}.")
        self.is_group_lr = any("lr" in group for group in groups)
        if not self.is_group_lr:
            self.learning_rate: Any = _rate(learning_rate, "learning_rate")
        self._read_groups(groups, learning_rate, weight_decay)

    def _read_groups(self, groups: list[dict[str, Any]], learning_rate: Any, weight_decay: Any) -> None:
        rows: dict[int, tuple[Any, ...]] = {}
        for number, group in enumerate(groups):
            if "order_params" in group:
                continue
            rate = None
            if self.is_group_lr:
                name = f"learning_rate_group_{number}" if "lr" in group else "learning_rate"
                rate = vars(self).get(f"_{name}")
                if rate is None:
                    setattr(self, f"_{name}", rate := _rate(group.get("lr", learning_rate), name))
            decay = group.get("weight_decay", weight_decay)
            decay = (
                decay if isinstance(decay, Cell) else checks.number_in("Optimizer", "weight_decay", decay, 0)
            )
            for weight in ParameterTuple(group["params"]):
                if id(weight) in rows:
                    raise RuntimeError(f"The Parameter {weight.name!r} is given to the optimizer twice.")
                exempt = not self.is_group and ("beta" in weight.name or "gamma" in weight.name)
                rows[id(weight)] = (
                    weight,
                    rate,
                    0.0 if exempt else decay,
                    group.get("grad_centralization", False),
                )
        order = next(
            ([id(w) for w in group["order_params"]] for group in groups if "order_params" in group),
            list(rows),
        )
        if sorted(order) != sorted(rows) or not rows:
            raise ValueError("The groups must hold Parameters, and 'order_params' exactly those.")
        weights, rates, self._decays, self._centralised = zip(*(rows[key] for key in order), strict=True)
        self.parameters = ParameterTuple(weights)
        if self.is_group_lr:
            self.learning_rate = rates

    def get_lr(self) -> Any:
        """This step's rate; with rates by group, a tuple with one for each Parameter."""
        if self.is_group_lr:
            return tuple(_at_step(rate, self.global_step) for rate in self.learning_rate)
        return _at_step(self.learning_rate, self.global_step)

    def get_weight_decay(self) -> tuple[Any, ...]:
        """This step's decay for each Parameter."""
        return tuple(_at_step(decay, self.global_step) for decay in self._decays)

    def scale_grad(self, gradients: Gradients) -> Gradients:
        """Undoes the loss scale."""
        return gradients if self.loss_scale == 1 else tuple(g * (1 / self.loss_scale) for g in gradients)

    def decay_weight(self, gradients: Gradients) -> Gradients:
        """Adds the decay to gradients that still carry the loss scale."""
        if len(gradients) != len(self.parameters):
            raise ValueError(
                f"The optimizer has {len(self.parameters)} Parameters, but got {len(gradients)} gradients."
            )
        return tuple(
            gradient + weight * (decay * self.loss_scale) if isinstance(decay, Tensor) or decay else gradient
            for gradient, weight, decay in zip(
                gradients, self.parameters, self.get_weight_decay(), strict=True
            )
        )

    def gradients_centralization(self, gradients: Gradients) -> Gradients:
        """For the groups that ask for it, takes each filter's mean from its gradient."""
        return tuple(
            gradient - gradient.mean(tuple(range(1, gradient.ndim)), True)
            if wanted and gradient.ndim > 1
            else gradient
            for gradient, wanted in zip(gradients, self._centralised, strict=True)
        )

    def _prepared(self, gradients: Gradients) -> Gradients:
        return self.scale_grad(self.gradients_centralization(self.decay_weight(gradients)))

    def _begin_step(self) -> Sequence[Tensor]:
        """Each Parameter's rate. They are read before the step is counted."""
        rates = self.get_lr()
        writes.assign_add(self.global_step, 1)
        return rates if self.is_group_lr else (rates,) * len(self.parameters)
