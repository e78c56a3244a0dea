"""Gradient freezing: some steps leave out the first layers, and so most of the backward pass."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.boost._accumulation import GradientAccumulation
from zoospore.boost._groups import OptimizerProcess, ParameterProcess, Params
from zoospore.nn._layers.basic import Identity
from zoospore.nn._optimizers.base import Gradients, Optimizer
from zoospore.nn._training.data_parallel import DistributedGradReducer
from zoospore.nn._training.steps import loss_and_gradients

CONTINUOUS_STRATEGY, INTERVAL_STRATEGY = 0, 1
#: The freezing stops only between bundles of at least this many Parameters.
_BUNDLE = 3


def _strategy(given: Sequence[int] | Tensor | None, count: int) -> Tensor | None:
    if given is None:
        return None
    if not isinstance(given, Tensor | tuple | list):
        raise TypeError(f"For 'FreezeOpt', 'train_strategy' must be a list or a Tensor, but got {given!r}.")
    indices = given.asnumpy() if isinstance(given, Tensor) else np.array(given)
    if indices.ndim != 1 or indices.dtype.kind != "i" or not ((indices >= 0) & (indices < count)).all():
        raise ValueError(f"For 'FreezeOpt', 'train_strategy' must list indices of its {count} groups.")
    return Tensor(indices, dtypes.int32)


class FreezeOpt(Cell):
    """An optimizer like `opt` for each group of Parameters. `train_strategy` lists the group of each step.

    Without one, the groups take turns. They count their steps together, so a learning rate's schedule holds.
    """

    def __init__(
        self,
        opt: Optimizer,
        train_parameter_groups: Sequence[Params] | None = None,
        train_strategy: Sequence[int] | Tensor | None = None,
    ) -> None:
        super().__init__(auto_prefix=False)
        process = OptimizerProcess(opt)
        if train_parameter_groups is None and train_strategy is not None:
            raise ValueError("For 'FreezeOpt', a 'train_strategy' needs 'train_parameter_groups'.")
        groups = [process.origin_params] if train_parameter_groups is None else train_parameter_groups
        if not isinstance(groups, tuple | list) or not all(isinstance(each, tuple | list) for each in groups):
            raise TypeError(
                "For 'FreezeOpt', 'train_parameter_groups' must be a list of lists of Parameters."
            )
        self.groups_num, self.train_strategy = len(groups), _strategy(train_strategy, len(groups))
        self.parameters, self.global_step, self.dynamic_lr = opt.parameters, opt.global_step, opt.dynamic_lr
        self.learning_rate = opt.learning_rate
        self.opts = tuple(self._optimizer(process, group, f"boost_{at}") for at, group in enumerate(groups))
        self._places = {id(weight): at for at, weight in enumerate(self.parameters)}

    def _optimizer(self, process: OptimizerProcess, group: Params, name: str) -> Optimizer:
        inner = process._inner(group)
        inner.global_step = self.global_step
        if isinstance(self.learning_rate, Parameter) and not inner.is_group_lr:
            inner.learning_rate = self.learning_rate
        made = process._wrapped(inner)
        shared = {id(each) for each in (*process.single_opt.get_parameters(), *made.parameters)}
        for state in made.get_parameters():
            if id(state) not in shared:
                state.name = f"{name}.{state.name}"
        self._attach(name, made, "")
        return made

    def group_at(self, step: Tensor) -> Tensor:
        """The index of the group that this step trains."""
        if self.train_strategy is None:
            return step.reshape(()) % self.groups_num
        return self.train_strategy[step.reshape(()) % self.train_strategy.size]

    def construct(self, gradients: Gradients) -> bool:
        """Takes the gradients of all `parameters`, and applies those of this step's group."""
        group = self.group_at(self.global_step)
        for at, optimizer in enumerate(self.opts):
            if group == at:
                optimizer(tuple([gradients[self._places[id(weight)]] for weight in optimizer.parameters]))
        return True


class _FrozenStep(Cell):
    """A training step for the Parameters of one optimizer."""

    def __init__(self, network: Cell, optimizer: Optimizer, sens: float, reducer: Cell, steps: int) -> None:
        super().__init__(auto_prefix=False)
        self.net, self.opt, self.sens, self.grad_reducer = network, optimizer, sens, reducer
        self.grad_accumulation = GradientAccumulation(steps, optimizer) if steps > 1 else None

    def construct(self, *inputs: object) -> object:
        loss, gradients = loss_and_gradients(self.net, inputs, self.opt.parameters, self.sens)
        if self.grad_accumulation is None:
            self.opt(self.grad_reducer(gradients))
        else:
            self.grad_accumulation(loss, self.grad_reducer(gradients))
        return loss


def freeze_cell(
    reducer_flag: bool,
    network: Cell,
    optimizer: FreezeOpt,
    sens: float,
    grad: Callable[..., object],
    use_grad_accumulation: bool,
    mean: bool | None = None,
    degree: int | None = None,
    max_accumulation_step: int = 1,
) -> tuple[Cell, ...]:
    """A training step for each of the optimizer's groups. They need no `grad` to find their gradients."""
    steps = []
    for at, opt in enumerate(optimizer.opts):
        reducer = DistributedGradReducer(opt.parameters, mean, degree) if reducer_flag else Identity()
        step = _FrozenStep(network, opt, sens, reducer, max_accumulation_step if use_grad_accumulation else 1)
        for state in () if step.grad_accumulation is None else step.grad_accumulation._params.values():
            if state is not None and all(state is not weight for weight in opt.parameters):
                state.name = f"boost_{at}.{state.name}"
        steps.append(step)
    return tuple(steps)


class GradientFreeze:
    """Makes `param_groups` groups, each of which lacks more of the first layers than the one before.

    A part `freeze_p` of the steps trains the whole network. The others take the groups in turn after a run of
    whole steps (`freeze_type` 0), or at random between whole steps (1).
    """

    def __init__(self, param_groups: int, freeze_type: int, freeze_p: float, total_steps: int) -> None:
        self._param_groups = checks.integer("GradientFreeze", "param_groups", param_groups, 1)
        self._freeze_type, self._freeze_p, self._total_steps = freeze_type, freeze_p, total_steps

    def split_parameters_groups(self, net: Cell, freeze_para_groups_number: int) -> list[list[Parameter]]:
        """The groups. A bias or a batch normalisation stays with the layer before it."""
        weights, starts = net.trainable_params(), [0]
        for at, weight in enumerate(weights):
            if at - starts[-1] >= _BUNDLE and "bn" not in weight.name and "bias" not in weight.name:
                starts.append(at)
        stride = len(starts) // freeze_para_groups_number
        return [weights[starts[group * stride] :] for group in range(freeze_para_groups_number)]

    def generate_freeze_index_sequence(
        self, parameter_groups_number: int, freeze_strategy: int, freeze_p: float, total_steps: int
    ) -> list[int]:
        """The group of each step, for a little more than `total_steps`."""
        checks.one_of(
            "GradientFreeze", "freeze_type", freeze_strategy, (CONTINUOUS_STRATEGY, INTERVAL_STRATEGY)
        )
        checks.number_in("GradientFreeze", "freeze_p", freeze_p, 0, 1)
        length, others = int(total_steps * 1.01), np.arange(1, parameter_groups_number)
        if not others.size or freeze_p == 1:
            return [0] * length
        if freeze_strategy == CONTINUOUS_STRATEGY:
            period = [0] * int(freeze_p * others.size // (1 - freeze_p)) + [*map(int, others)]
            return period * -(-length // len(period))
        # A group that freezes more is drawn less often.
        drawn = iter(np.random.choice(others[::-1], length, p=others / others.sum()).tolist())
        sequence, frozen = [0], 0
        for done in range(1, length):
            is_due = frozen / done < 1 - freeze_p
            sequence.append(next(drawn) if is_due else 0)
            frozen += is_due
        return sequence

    def freeze_generate(self, network: Cell, optimizer: Optimizer) -> tuple[Cell, FreezeOpt]:
        """The network as it is, and the optimizer that freezes."""
        origin, trained = OptimizerProcess(optimizer).origin_params, set(map(id, optimizer.parameters))
        suffixes = (
            [weight for weight in group if id(weight) in trained]
            for group in self.split_parameters_groups(network, self._param_groups)
        )
        groups = [
            ParameterProcess.generate_group_params(each, origin)
            for each in itertools.takewhile(len, suffixes)
        ]
        sequence = self.generate_freeze_index_sequence(
            len(groups), self._freeze_type, self._freeze_p, self._total_steps
        )
        return network, FreezeOpt(optimizer, groups, sequence)
