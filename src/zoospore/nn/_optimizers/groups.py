"""Reads an optimizer's `parameters` argument: a list of Parameters, or of groups of them with settings."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._optimizers.schedules import LearningRateSchedule

_GROUP_KEYS = ("params", "lr", "weight_decay", "grad_centralization", "order_params")


class RateTable(LearningRateSchedule):
    """One learning rate for each step."""

    def __init__(self, rates: Tensor, name: str) -> None:
        super().__init__()
        self.learning_rate = Parameter(rates, name)

    def construct(self, global_step: Tensor) -> Tensor:
        """Trainers log the rate after the last step too, so that one gives the last rate."""
        return self.for_update(global_step - (global_step == self.learning_rate.size) * 1)

    def for_update(self, global_step: Tensor) -> Tensor:
        return self.learning_rate[global_step]


class FixedRate(RateTable):
    """A group's constant rate, when another group has a schedule."""

    def construct(self, global_step: Tensor) -> Tensor:
        return self.learning_rate * 1

    for_update = construct


class ScaledSchedule(Cell):
    """A schedule of weight decay, times the loss scale."""

    def __init__(self, schedule: Cell, scale: float) -> None:
        super().__init__(auto_prefix=False)
        self.schedule, self.scale = schedule, scale

    def construct(self, global_step: Tensor) -> Any:
        return self.schedule(global_step) * self.scale


def make_rate(learning_rate: Any, name: str) -> Parameter | Cell:
    """A Parameter for a constant rate; a Cell for a list or a schedule."""
    if isinstance(learning_rate, Cell):
        return learning_rate
    if isinstance(learning_rate, Iterable) and not isinstance(learning_rate, Tensor | str):
        learning_rate = Tensor(list(learning_rate), dtypes.float32)
    if not isinstance(learning_rate, Tensor):
        learning_rate = Tensor(checks.number_in("Optimizer", "learning_rate", learning_rate, 0))
    checks.rank("learning_rate", learning_rate._data, 0, 1)
    return (RateTable if learning_rate.ndim else Parameter)(learning_rate.float(), name)


def make_decay(weight_decay: Any, loss_scale: float) -> tuple[Tensor | Cell, bool]:
    """The decay for gradients that still carry the loss scale, and whether there is any."""
    if isinstance(weight_decay, Cell):
        return ScaledSchedule(weight_decay, loss_scale), True
    amount = checks.number_in("Optimizer", "weight_decay", weight_decay, 0)
    return Tensor(amount * loss_scale), amount > 0


def listed(operator: str, parameters: Any) -> list[Any]:
    """Parameters, or else dicts, and at least one."""
    if parameters is not None and (isinstance(parameters, Tensor) or not isinstance(parameters, Iterable)):
        raise TypeError(
            f"For '{operator}', expected a list of Parameters, but got {type(parameters).__name__}."
        )
    if not (given := list(parameters or ())):
        raise ValueError(f"For '{operator}', there must be at least one Parameter.")
    kind = dict if isinstance(given[0], dict) else Parameter
    if not all(isinstance(item, kind) for item in given):
        raise TypeError(f"For '{operator}', the parameters must all be Parameters, or all be dicts.")
    return given


class Member(NamedTuple):
    """A weight with the settings of its group."""

    weight: Parameter
    rate: Parameter | Cell
    decay: Tensor | Cell
    decays: bool
    centralized: bool


def read_groups(
    groups: list[dict[str, Any]], learning_rate: Any, weight_decay: Any, loss_scale: float
) -> list[Member]:
    """Every weight, in the order of the gradients."""
    for key in (key for group in groups for key in group if key not in _GROUP_KEYS):
        raise KeyError(f"A parameter group takes the keys {list(_GROUP_KEYS)}, but got {key!r}.")
    shared_rate = make_rate(learning_rate, "learning_rate")
    members: dict[int, Member] = {}
    for number, group in enumerate(groups):
        if "order_params" in group:
            continue
        rate = make_rate(group["lr"], f"learning_rate_group_{number}") if "lr" in group else shared_rate
        decay = make_decay(group.get("weight_decay", weight_decay), loss_scale)
        for weight in ParameterTuple(group["params"]):
            if id(weight) in members:
                raise RuntimeError(f"The Parameter {weight.name!r} is given to the optimizer twice.")
            members[id(weight)] = Member(weight, rate, *decay, group.get("grad_centralization", False))
    orders = ([id(weight) for weight in group["order_params"]] for group in groups if "order_params" in group)
    order = next(orders, list(members))
    if sorted(order) != sorted(members) or not members:
        raise ValueError("The groups must hold Parameters, and 'order_params' exactly those.")
    return [members[key] for key in order]
