"""Training steps that use the methods which the last AutoBoost has chosen."""

from collections.abc import Sequence

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import dtypes
from zoospore._distributed import groups
from zoospore._eager.operators.comm import adasum
from zoospore._eager.operators.optim import overflow as scales
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore.boost._accumulation import gradient_accumulation_op, gradient_clear_op
from zoospore.boost._adasum import AdaSum
from zoospore.boost._auto import AutoBoost
from zoospore.boost._dim_reduce import DimReduce, rows_of_rank
from zoospore.boost._freezing import FreezeOpt, freeze_cell
from zoospore.boost._loss_scale_groups import GroupLossScaleManager
from zoospore.nn._training.data_parallel import DistributedGradReducer
from zoospore.nn._training.steps import TrainOneStepCell, TrainOneStepWithLossScaleCell, loss_and_gradients

#: What a step makes of a group's loss scale, if its gradients overflow and if they do not.
_SHRINK, _GROW = 2**-0.5, 2 ** (1 / 1000)


class BoostTrainOneStepCell(TrainOneStepCell):
    """`TrainOneStepCell` with gradient freezing and accumulation, AdaSum, or training in few dimensions."""

    def __init__(self, network: Cell, optimizer: Cell, sens: float | None = None) -> None:
        TrainOneStepCell.__init__(self, network, optimizer, sens)
        self._choose_methods(skips_frozen_layers=True)

    def _choose_methods(self, skips_frozen_layers: bool) -> None:
        self.auto_boost = boost = AutoBoost.latest or AutoBoost()
        self.hyper_map, self.freeze = ops.HyperMap(), isinstance(self.optimizer, FreezeOpt)
        steps = boost.grad_accumulation_step if boost.boost_config["grad_accumulation"] else 1
        self.max_accumulation_step, self.use_grad_accumulation = max(steps, 1), steps > 1
        self.enable_dim_reduce, self.enable_adasum = (
            self.check_dim_reduce_enable(),
            self.check_adasum_enable(),
        )
        self.freeze_nets: tuple[Cell, ...] = ()
        if self.freeze and skips_frozen_layers and not self.enable_adasum:
            self.step = Parameter(Tensor(0, dtypes.int32), requires_grad=False)
            self.freeze_nets = freeze_cell(
                self.reducer_flag,
                self.network,
                self.optimizer,
                self.sens,
                self.grad,
                steps > 1,
                None,
                None,
                steps,
            )
            for at, step in enumerate(self.freeze_nets):
                self._attach(f"_frozen_step_{at}", step, "")
        elif self.use_grad_accumulation:
            self.accumulation_step = Parameter(Tensor(0, dtypes.int32), requires_grad=False)
            self.grad_accumulation = ParameterTuple(self.weights).clone("grad_accumulation", "zeros")
        if self.enable_dim_reduce:
            self._add_dim_reduce(boost)
        if self.enable_adasum:
            world, per_server = groups.connected("AdaSum", None), boost.device_number
            self.adasum = AdaSum(world.rank, per_server, world.size // per_server, tuple(self.weights))
            server = adasum.server_group("AdaSum", world.rank, per_server)
            self.grad_reducer = DistributedGradReducer(self.weights, group=server)

    def _add_dim_reduce(self, boost: AutoBoost) -> None:
        if boost.pca_mat is None:
            raise ValueError("For 'dim_reduce', the optimizer must come from network_auto_process_train.")
        world = groups.connected("DimReduce", None) if self.reducer_flag else None
        place = (0, 1) if world is None else (world.rank, world.size)
        self.weights_clone = ParameterTuple(self.weights).clone("weights_clone")
        components = rows_of_rank(boost.pca_mat, *place), len(boost.pca_mat)
        rates = boost.rho, boost.gamma, boost.alpha, boost.sigma
        self.dim_reduce = DimReduce(self.network, self.optimizer, self.weights, *components, *rates, *place)

    def check_adasum_enable(self) -> bool:
        """Whether AdaSum was asked for, and the job has 2, 4, 8 or more whole servers for it."""
        if not (getattr(self.optimizer, "adasum", False) and self.reducer_flag):
            return False
        servers, spare = divmod(groups.job_size(), self.auto_boost.device_number)
        return servers > 1 and not spare and adasum.is_power_of_two(servers)

    def check_dim_reduce_enable(self) -> bool:
        """Whether the optimizer was made for training in few dimensions."""
        return bool(getattr(self.optimizer, "dim_reduce", False))

    def construct(self, *inputs: object) -> object:
        if self.freeze_nets:
            return self.gradient_freeze_process(*inputs)
        loss, gradients = loss_and_gradients(
            self.network, inputs, self.weights, self.sens if self.sense_flag else None
        )
        return self._apply(loss, self.grad_reducer(gradients), self.sens, inputs)

    def _apply(
        self, loss: Tensor, grads: Sequence[Tensor], sens: Tensor | float, inputs: Sequence[object]
    ) -> Tensor:
        if self.use_grad_accumulation:
            return self.gradient_accumulation_process(loss, grads, sens, *inputs)
        return self._update(loss, grads, sens, inputs)

    def _update(
        self, loss: Tensor, grads: Sequence[Tensor], sens: Tensor | float, inputs: Sequence[object]
    ) -> Tensor:
        if self.enable_dim_reduce:
            self.dim_reduce(loss, grads, sens, self.weights, self.weights_clone, *inputs)
        elif self.enable_adasum:
            self.adasum_process(loss, grads)
        else:
            self.optimizer(grads)
        return loss

    def gradient_freeze_process(self, *inputs: object) -> object:
        """A step for the group of Parameters whose turn it is."""
        group = self.optimizer.group_at(self.step)
        writes.assign_add(self.step, 1)
        for at, step in enumerate(self.freeze_nets[:-1]):
            if group == at:
                return step(*inputs)
        return self.freeze_nets[-1](*inputs)

    def gradient_accumulation_process(
        self, loss: Tensor, grads: Sequence[Tensor], sens: Tensor | float, *inputs: object
    ) -> Tensor:
        """Adds to the mean gradient, and applies that once it is of `max_accumulation_step` steps."""
        for total, gradient in zip(self.grad_accumulation, grads, strict=True):
            gradient_accumulation_op(self.max_accumulation_step, total, gradient)
        writes.assign_add(self.accumulation_step, 1)
        if self.accumulation_step >= self.max_accumulation_step:
            self._update(loss, tuple([total.value() for total in self.grad_accumulation]), sens, inputs)
            for state in (self.accumulation_step, *self.grad_accumulation):
                gradient_clear_op(state)
        return loss

    def adasum_process(self, loss: Tensor, grads: Sequence[Tensor]) -> Tensor:
        """Lets each server step, and then moves the weights by the adaptive sum of those steps."""
        before = [weight.value() for weight in self.weights]
        self.optimizer(grads)
        self.adasum([now - old for now, old in zip(self.weights, before, strict=True)], self.weights, before)
        return loss


class BoostTrainOneStepWithLossScaleCell(BoostTrainOneStepCell, TrainOneStepWithLossScaleCell):
    """The boosted step with loss scaling. `scale_sense` may also be a GroupLossScaleManager."""

    def __init__(self, network: Cell, optimizer: Cell, scale_sense: Cell | Tensor) -> None:
        by_groups = scale_sense if isinstance(scale_sense, GroupLossScaleManager) else None
        TrainOneStepWithLossScaleCell.__init__(
            self, network, optimizer, scale_sense if by_groups is None else Tensor(1.0)
        )
        self._choose_methods(skips_frozen_layers=False)
        self.enable_enhanced_amp = by_groups is not None
        if by_groups is not None:
            self._find_groups(by_groups)
        elif self.auto_boost.boost_config["loss_scale_group"]:
            raise TypeError("With 'loss_scale_group', 'scale_sense' must be a GroupLossScaleManager.")

    def _find_groups(self, manager: GroupLossScaleManager) -> None:
        self._manager, members = manager, manager.loss_scale_groups
        places = {id(weight): at for at, group in enumerate(members) for weight in group}
        if strays := [weight.name for weight in self.weights if id(weight) not in places]:
            raise ValueError(f"The Parameter {strays[0]!r} is in none of the 'loss_scale_groups'.")
        self._group_of = tuple(places[id(weight)] for weight in self.weights)
        manager.set_loss_scale_status(len(members), manager.get_loss_scale())

    def _step_by_groups(self, inputs: tuple[object, ...]) -> tuple[Tensor, Tensor, Tensor]:
        loss, scaled = loss_and_gradients(self.network, inputs, self.weights, None)
        group_scales, overflow = self._manager.dynamic_loss_scale[1:-1], Tensor(False)
        pairs = list(zip(self.grad_reducer(scaled), self._group_of, strict=True))
        gradients = tuple([scales.unscaled(gradient, group_scales[group]) for gradient, group in pairs])
        for at in range(len(group_scales)):
            failed = self.get_overflow_status(None, [gradient for gradient, group in pairs if group == at])
            self._manager.update_loss_scale_status(at, ops.where(failed, _SHRINK, _GROW))
            overflow = overflow | failed
        if not overflow:
            self._apply(loss, gradients, 1.0, inputs)
        return loss, overflow, group_scales[0].value()

    def construct(self, *inputs: object) -> tuple[Tensor, Tensor, Tensor]:
        if self.enable_enhanced_amp:
            return self._step_by_groups(inputs)
        loss, gradients = loss_and_gradients(self.network, inputs, self.weights, self.scale_sense)
        gradients = self.grad_reducer(scales.unscaled(gradients, self.scale_sense))
        overflow = self.get_overflow_status(None, gradients)
        if not self.process_loss_scale(overflow):
            self._apply(loss, gradients, 1.0, inputs)
        return loss, overflow, self.scale_sense.value()
