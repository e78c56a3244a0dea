"""What all optimizers share: parameter groups, learning rates, weight decay and loss scale."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._optimizers import groups, rows
from zoospore.nn._optimizers.sharing import SharedState
from zoospore.ops._classes.effects import AssignAdd
from zoospore.ops._composite import HyperMap, Map

Gradients = Sequence[Tensor]
_Init = TypeVar("_Init", bound=Callable[..., None])


def opt_init_args_register(fn: _Init) -> _Init:
    """Makes an `__init__` keep its arguments: `init_params`, `init_learning_rate`, `init_args`."""
    signature = inspect.signature(fn)

    @functools.wraps(fn)
    def keeping_arguments(self: Any, *args: Any, **kwargs: Any) -> None:
        bound = signature.bind(self, *args, **kwargs)
        bound.apply_defaults()
        given = dict(list(bound.arguments.items())[1:])
        fn(self, *args, **kwargs)
        # Past the Cell's own `__setattr__`, which would register a schedule a second time.
        vars(self).update(
            init_params={"params": given.pop("params", None)},
            init_learning_rate=given.pop("learning_rate", None),
            init_args=given,
        )

    return cast(_Init, keeping_arguments)


def _value(setting: object, step: Tensor) -> object:
    if isinstance(setting, groups.RateTable):
        return setting.for_update(step).reshape(())
    return setting(step).reshape(()) if isinstance(setting, Cell) else setting


def _at_step(settings: Sequence[Any], step: Tensor) -> tuple[Any, ...]:
    """The value of each setting. A schedule that several weights share runs once."""
    distinct = {id(setting): setting for setting in settings}
    values = {key: _value(each, step) for key, each in distinct.items()}
    return tuple([values[id(setting)] for setting in settings])


class Optimizer(SharedState):
    """The base of optimizers: Cells that are called with the gradients of `parameters`, and update those.

    A subclass defines `construct`, with the help of `get_lr`, `decay_weight` and `scale_grad`. It counts its
    steps itself: `self.assignadd(self.global_step, self.global_step_increase_tensor)`.

    Args:
        learning_rate: a number, a list with one for each step, or a Cell that maps the step to the rate.
        parameters: a list of Parameters, or of groups. A group is a dict with "params" and, where they
            differ, "lr", "weight_decay" and "grad_centralization". A dict with "order_params" alone gives the
            order of the gradients.
        weight_decay: a number, or a Cell that maps the step to it. Unless there are groups, Parameters with
            "beta" or "gamma" in their names do not decay.
        loss_scale: what `scale_grad` divides the gradients by.

    Examples:
        >>> class SignDescent(nn.Optimizer):
        ...     def construct(self, gradients):
        ...         for weight, gradient in zip(self.parameters, gradients):
        ...             ops.assign_sub(weight, self.get_lr() * gradient.sign())
        >>> w = ms.Parameter(Tensor([1.0, 1.0]), "w")
        >>> SignDescent(0.25, [w])((Tensor([8.0, -3.0]),))
        >>> w.tolist()
        [0.75, 1.25]
    """

    #: No rank owns a weight's update. Where state is split, the compiler does that.
    use_parallel = False
    param_rank = None
    #: Whether MindSpore merges the repeated rows of a gradient first. Here they always are.
    unique = True
    _target = "CPU"
    #: In a plain list, a weight whose name contains one of these does not decay.
    _EXEMPT: tuple[str, ...] = ("beta", "gamma")
    learning_rate: Any
    weight_decay: Any

    def __init__(
        self, learning_rate: Any, parameters: Any, weight_decay: Any = 0.0, loss_scale: float = 1.0
    ) -> None:
        super().__init__()
        given = groups.listed(self.cls_name, parameters)
        self.loss_scale = checks.positive(self.cls_name, "loss_scale", loss_scale)
        self.reciprocal_scale, self.need_scale = Tensor(1 / self.loss_scale), self.loss_scale != 1
        self.global_step = Parameter(Tensor([0], dtypes.int32), "global_step")
        self.global_step_increase_tensor, self.assignadd = Tensor([1], dtypes.int32), AssignAdd()
        self.map_, self.map_reverse = Map(), Map(None, True)
        self.hyper_map, self.hyper_map_reverse = HyperMap(), HyperMap(None, True)
        self.is_group = isinstance(given[0], dict)
        self.is_group_lr = self.is_group and any("lr" in group for group in given)
        self.is_group_params_ordered = self.is_group and any("order_params" in group for group in given)
        members = groups.read_groups(
            given if self.is_group else [{"params": given}], learning_rate, weight_decay, self.loss_scale
        )
        self._keep_rates([member.rate for member in members])
        self.parameters = self._parameters = ParameterTuple(member.weight for member in members)
        self.param_length, self.optim_filter = len(members), (True,) * len(members)
        self._keep_decays(members)
        self.grad_centralization_flags = tuple(member.centralized for member in members)

    def _register_settings(self, settings: Sequence[Any]) -> None:
        """Settings that sit in a tuple still belong in checkpoints."""
        for setting in {id(setting): setting for setting in settings}.values():
            if isinstance(setting, Parameter):
                self.insert_param_to_cell(f"_{setting.name}", setting)
            elif isinstance(setting, Cell):
                self._attach(f"_schedule_{len(self._cells)}", setting, "")

    def _keep_rates(self, rates: list[Any]) -> None:
        self.dynamic_lr = any(isinstance(rate, Cell) for rate in rates)
        if self.dynamic_lr:
            fixed = {
                id(rate): groups.FixedRate(rate, rate.name) for rate in rates if isinstance(rate, Parameter)
            }
            rates = [fixed.get(id(rate), rate) for rate in rates]
        self.learning_rate = tuple(rates) if self.is_group_lr else rates[0]
        self._register_settings(rates if self.is_group_lr else ())

    def _keep_decays(self, members: list[groups.Member]) -> None:
        decays = tuple(member.decay for member in members)
        self.dynamic_weight_decay = any(isinstance(decay, Cell) for decay in decays)
        self.exec_weight_decay = any(member.decays for member in members)
        self.weight_decay = decays if self.is_group else decays[0]
        self._register_settings(decays if self.is_group else ())
        self.decay_flags = tuple(
            member.decays if self.is_group else not any(part in member.weight.name for part in self._EXEMPT)
            for member in members
        )

    @property
    def target(self) -> str:
        """Where MindSpore runs updates by row. Here they run where the weights are."""
        return self._target

    @target.setter
    def target(self, value: str) -> None:
        self._set_base_target(value)

    def construct(self, *hyper_params: Any) -> Any:
        raise NotImplementedError(f"{self.cls_name} must define construct().")

    def get_lr(self) -> Any:
        """This step's rate; with rates by group, a tuple with one for each Parameter."""
        if not self.dynamic_lr:
            return self.learning_rate
        if self.is_group_lr:
            return _at_step(self.learning_rate, self.global_step)
        return self.learning_rate(self.global_step).reshape(())

    def get_lr_parameter(self, param: Any) -> Any:
        """The Parameter or schedule that holds the rate of a weight; a list of them for a list."""
        if isinstance(param, list):
            return [self.get_lr_parameter(each) for each in param]
        if not isinstance(param, Parameter):
            raise TypeError(f"For 'get_lr_parameter', expected a Parameter or a list, but got {param!r}.")
        for weight, rate in zip(self.parameters, self._for_each(self.learning_rate), strict=True):
            if weight is param:
                return rate.learning_rate if isinstance(rate, groups.RateTable) else rate
        raise ValueError(f"For 'get_lr_parameter', {param.name!r} is not one of this optimizer's Parameters.")

    def get_weight_decay(self) -> Any:
        """This step's decay times the loss scale; with groups, a tuple with one for each Parameter."""
        if not self.dynamic_weight_decay:
            return self.weight_decay
        if self.is_group:
            return _at_step(self.weight_decay, self.global_step)
        return self.weight_decay(self.global_step).reshape(())

    def flatten_gradients(self, gradients: Gradients) -> Gradients:
        """The gradients as they are: Parameters are never merged into chunks."""
        return gradients

    def scale_grad(self, gradients: Gradients) -> Gradients:
        """Undoes the loss scale."""
        if not self.need_scale:
            return gradients
        return tuple([rows.unscaled(gradient, self.reciprocal_scale) for gradient in gradients])

    def decay_weight(self, gradients: Gradients) -> Gradients:
        """Adds the decay to gradients that still carry the loss scale."""
        self._check_gradients(gradients)
        if not self.exec_weight_decay:
            return gradients
        table = zip(
            gradients, self.parameters, self._for_each(self.get_weight_decay()), self.decay_flags, strict=True
        )
        return tuple(
            [rows.with_decay(self.cls_name, g, w, decay) if wanted else g for g, w, decay, wanted in table]
        )

    def gradients_centralization(self, gradients: Gradients) -> Gradients:
        """For the groups that ask for it, takes each filter's mean from its gradient."""
        self._check_gradients(gradients)
        if not any(self.grad_centralization_flags):
            return gradients
        table = zip(gradients, self.grad_centralization_flags, strict=True)
        return tuple([rows.centralized(gradient) if wanted else gradient for gradient, wanted in table])

    def broadcast_params(self, optim_result: Any) -> bool:
        """Nothing is left to send: each rank updates all that it holds."""
        return True

    def _is_dynamic_lr_or_weight_decay(self) -> bool:
        return self.dynamic_lr or self.dynamic_weight_decay

    def _grad_sparse_indices_deduplicate(self, gradients: Gradients) -> Gradients:
        """For subclasses. The updates by row merge repeats themselves."""
        return gradients

    def _set_base_target(self, value: str) -> None:
        self._target = checks.one_of("Optimizer", "target", value, ("CPU", "Ascend", "GPU"))

    def _check_gradients(self, gradients: Gradients) -> None:
        if len(gradients) != len(self.parameters):
            raise ValueError(
                f"For '{self.cls_name}', expected {len(self.parameters)} gradients, but got {len(gradients)}."
            )

    def _for_each(self, setting: Any) -> Sequence[Any]:
        """A setting for each Parameter, from one for all or from those."""
        return setting if isinstance(setting, tuple | list) else (setting,) * len(self.parameters)

    def _decoupled_decays(self) -> list[Any]:
        """Each Parameter's decay, for rules that apply it themselves."""
        table = zip(self._for_each(self.get_weight_decay()), self.decay_flags, strict=True)
        return [decay if wanted and self.exec_weight_decay else 0.0 for decay, wanted in table]

    def _prepared(self, gradients: Gradients) -> Gradients:
        return self.scale_grad(self.gradients_centralization(self.decay_weight(gradients)))

    def _begin_step(self) -> Sequence[Tensor]:
        """Each Parameter's rate. They are read before the step is counted."""
        rates = self.get_lr()
        self.assignadd(self.global_step, self.global_step_increase_tensor)
        return self._for_each(rates)
