"""The base of optimizers whose settings are kept in `param_groups`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from zoospore._core import checks, dtypes
from zoospore._eager.operators.optim.updates import descent
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._optimizers.base import Gradients
from zoospore.nn._optimizers.descent import scalars
from zoospore.nn._optimizers.groups import listed
from zoospore.nn._optimizers.sharing import SharedState
from zoospore.ops._composite import HyperMap, Map

Group = dict[str, Any]


def counter(name: str) -> Parameter:
    return Parameter(Tensor(0, dtypes.int32), name)


class Optimizer(SharedState):
    """Called with the gradients of `parameters`, which lists the weights group by group.

    Each dict of `param_groups` has "params" and every setting of `defaults`. Its "lr" is a Parameter, so
    that a graph sees what a scheduler or `ops.assign` writes there.
    """

    def __init__(self, params: Any, defaults: dict[str, Any]) -> None:
        super().__init__()
        given = listed(self.cls_name, params)
        self.defaults = defaults
        self.state: defaultdict[Any, dict[Any, Any]] = defaultdict(dict)
        self.param_groups: list[Group] = []
        self.parameters = ParameterTuple(())
        self.lrs: list[Parameter] = []
        self.group_start_id = [0]
        self.map_, self.hyper_map = Map(), HyperMap()
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)

    def __repr__(self) -> str:
        lines = [f"{self.cls_name} ("]
        for number, group in enumerate(self.param_groups):
            shown = {key: value for key, value in sorted(group.items()) if key != "params"}
            lines.append(f"Parameter Group {number}")
            lines += [
                f"    {key}: {value.value() if isinstance(value, Parameter) else value}"
                for key, value in shown.items()
            ]
        return "\n".join([*lines, ")"])

    __str__ = __repr__

    def add_param_group(self, param_group: Group) -> None:
        """Adds weights, with the default for each setting that the dict lacks. Their gradients come last."""
        name = self.cls_name
        if not isinstance(param_group, dict):
            raise TypeError(
                f"For '{name}', a parameter group must be a dict, but got {type(param_group).__name__}."
            )
        weights = param_group["params"]
        if isinstance(weights, set):
            raise TypeError(f"For '{name}', the weights of a group need an order, which a set lacks.")
        weights = list(ParameterTuple([weights] if isinstance(weights, Parameter) else weights))
        if not {id(weight) for weight in self.parameters}.isdisjoint(map(id, weights)):
            raise ValueError(f"For '{name}', a Parameter is in more than one group.")
        group: Group = {"params": weights} | self.defaults | param_group | {"params": weights}
        rate = (
            group["lr"] if isinstance(group["lr"], Tensor) else checks.number_in(name, "lr", group["lr"], 0)
        )
        group["lr"] = Parameter(Tensor(rate, dtypes.float32), f"learning_rate_group_{len(self.lrs)}")
        group["weight_decay"] = checks.number_in(name, "weight_decay", group.get("weight_decay", 0.0), 0)
        group.setdefault("grad_centralization", False)
        self._check_group(group)
        self.parameters = ParameterTuple([*self.parameters, *weights])
        self.param_groups.append(group)
        self.lrs.append(group["lr"])
        self.group_start_id.append(len(self.parameters))
        self._make_state()

    def construct(self, *hyper_params: Any) -> Any:
        raise NotImplementedError(f"{self.cls_name} must define construct().")

    def _check_group(self, group: Group) -> None:
        """Refuses settings that make no sense for the rule."""

    def _make_state(self) -> None:
        """Gives state to the weights that have none yet."""

    def _grown(self, prefix: str, init: Any = "zeros") -> ParameterTuple:
        """The state that is kept under this name, extended to all the weights."""
        old = vars(self).get(prefix, ())
        return ParameterTuple([*old, *ParameterTuple(self.parameters[len(old) :]).clone(prefix, init)])

    def _grown_scalars(self, prefix: str, value: float) -> ParameterTuple:
        """`_grown` for state of one number a weight."""
        old = vars(self).get(prefix, ())
        return ParameterTuple([*old, *scalars(self.parameters[len(old) :], f"{prefix}_", value)])

    def _decay_weight(self, weight_decay: Any, params: Sequence[Tensor], gradients: Gradients) -> Gradients:
        """The gradients with `weight_decay` times their weights added."""
        if not isinstance(weight_decay, Tensor) and not weight_decay:
            return gradients
        pairs = zip(gradients, params, strict=True)
        return tuple(
            [descent.with_decay(self.cls_name, gradient, weight, weight_decay) for gradient, weight in pairs]
        )

    def _by_weight(
        self, gradients: Gradients, *state: Sequence[Any], decoupled: bool = False
    ) -> list[tuple[Group, Tensor, list[Any]]]:
        """For each weight: its group, the gradient to descend, and the weight followed by its state."""
        if len(gradients) != len(self.parameters):
            raise ValueError(
                f"For '{self.cls_name}', expected {len(self.parameters)} gradients, but got {len(gradients)}."
            )
        rows = []
        for group, start, end in zip(
            self.param_groups, self.group_start_id, self.group_start_id[1:], strict=False
        ):
            weights, own = self.parameters[start:end], gradients[start:end]
            own = [-gradient for gradient in own] if group.get("maximize") else own
            own = own if decoupled else self._decay_weight(group["weight_decay"], weights, own)
            own = [descent.centralized(gradient) for gradient in own] if group["grad_centralization"] else own
            columns = [column[start:end] for column in state]
            rows += [(group, gradient, kept) for gradient, *kept in zip(own, weights, *columns, strict=True)]
        return rows
