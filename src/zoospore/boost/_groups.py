"""An optimizer made again, for other groups of Parameters."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias, cast

from zoospore._cell.cell import Cell
from zoospore._core.notices import warn_once
from zoospore._eager.tensor.parameter import Parameter
from zoospore.boost._less_bn import CommonHeadLastFN
from zoospore.nn._layers.convolution import Conv2d
from zoospore.nn._optimizers.base import Optimizer
from zoospore.nn._optimizers.descent import LARS
from zoospore.nn._optimizers.groups import listed

Group: TypeAlias = dict[str, object]
#: What an optimizer takes as its first argument.
Params: TypeAlias = Sequence[Parameter] | Sequence[Group]


def _members(group: Group) -> list[Parameter]:
    return list(cast(Iterable[Parameter], group["params"]))


class ParameterProcess:
    """Puts Parameters into groups: those of an optimizer, and those whose gradients travel together."""

    def __init__(self) -> None:
        self._fusion = 1

    @staticmethod
    def generate_group_params(parameters: Sequence[Parameter], origin_params: Params) -> list[Group]:
        """`parameters`, each with the settings that its name has in `origin_params`.

        A new name gets those of the group that has the most settings.
        """
        given = listed("generate_group_params", origin_params)
        if isinstance(given[0], Parameter):
            return [{"params": list(parameters)}]
        groups: list[Group] = [group for group in given if "params" in group]
        places = {member.name: at for at, group in enumerate(groups) for member in _members(group)}
        settings = [*groups, max(groups, key=len)]
        made = [
            group | {"params": [each for each in parameters if places.get(each.name, len(groups)) == at]}
            for at, group in enumerate(settings)
        ]
        order: list[Group] = [{"order_params": list(parameters)}] * (len(groups) < len(given))
        return [group for group in made if group["params"]] + order

    def assign_parameter_group(
        self, parameters: Sequence[Parameter], split_point: Sequence[int] | None = None
    ) -> Sequence[Parameter]:
        """Numbers their `comm_fusion`. A new number starts at each `split_point`, or else in the middle."""
        starts = split_point or [len(parameters) // 2]
        for at, parameter in enumerate(parameters):
            self._fusion += at in starts
            parameter.comm_fusion = self._fusion
        return parameters


def _is_centralized(parameter: Parameter, layer: Cell | None) -> bool:
    is_grouped = isinstance(layer, Conv2d) and layer.group > 1
    is_offset = any(part in parameter.name for part in ("beta", "gamma", "bias"))
    return not (is_offset or is_grouped or isinstance(layer, CommonHeadLastFN))


class OptimizerProcess:
    """Makes an optimizer like `opt`, with fresh state, for `origin_params`."""

    def __init__(self, opt: Optimizer) -> None:
        self._lars = opt if isinstance(opt, LARS) else None
        self.single_opt = opt.opt if isinstance(opt, LARS) else opt
        if not isinstance(opt, Optimizer) or "init_args" not in vars(self.single_opt):
            raise TypeError(
                f"Boost has to make {type(self.single_opt).__name__} again, so it must be an Optimizer whose "
                "__init__ is decorated with opt_init_args_register."
            )
        kept = vars(self.single_opt)
        self.is_lars, self.learning_rate = self._lars is not None, kept["init_learning_rate"]
        # The Parameters may have come from an iterator, which is spent.
        self.origin_params: Params = list(kept["init_params"]["params"] if opt.is_group else opt.parameters)

    @staticmethod
    def build_params_dict(network: Cell) -> dict[int, Cell]:
        """The Cell that holds each Parameter, by the Parameter's id."""
        return {
            id(each): cell for _, cell in network.cells_and_names() for each in cell.get_parameters(False)
        }

    @staticmethod
    def build_gc_params_group(params_dict: Mapping[int, Cell], parameters: Sequence[Group]) -> list[Group]:
        """Splits each group in two: the filters, whose gradients are centralised, and the rest."""
        made = []
        for group in parameters:
            if "order_params" in group:
                made.append(group)
                continue
            members = [(each, _is_centralized(each, params_dict.get(id(each)))) for each in _members(group)]
            if filters := [each for each, wanted in members if wanted]:
                made.append(group | {"params": filters, "grad_centralization": True})
            if rest := [each for each, wanted in members if not wanted]:
                made.append(group | {"params": rest})
        return made

    def add_grad_centralization(self, network: Cell) -> None:
        """Has the next optimizer centralise the gradients of the network's filters."""
        given = listed("add_grad_centralization", self.origin_params)
        if isinstance(given[0], Parameter):
            warn_once("Gradients are centralised only for an optimizer that was given groups of Parameters.")
        else:
            self.origin_params = self.build_gc_params_group(self.build_params_dict(network), given)

    def _inner(self, params: Params) -> Optimizer:
        arguments = vars(self.single_opt)["init_args"]
        extra = arguments.get("kwargs", {})
        own = {name: value for name, value in arguments.items() if name != "kwargs"}
        return type(self.single_opt)(params=params, learning_rate=self.learning_rate, **own, **extra)  # type: ignore[call-arg]

    def _wrapped(self, inner: Optimizer) -> Optimizer:
        return inner if self._lars is None else LARS(**vars(self._lars)["init_args"] | {"optimizer": inner})

    def generate_new_optimizer(self) -> Optimizer:
        """The new optimizer."""
        return self._wrapped(self._inner(self.origin_params))
