"""One step of training. Programs subclass these Cells, so they keep MindSpore's attributes."""

from numbers import Number
from typing import Any

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import devices, dtypes, staging
from zoospore._distributed import settings
from zoospore._distributed.groups import WORLD
from zoospore._eager.autodiff.pullback import Pullback
from zoospore._eager.operators.optim import overflow as scales
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.basic import Identity
from zoospore.nn._training.data_parallel import DistributedGradReducer, broadcast_if_asked


@staging.opaque
def loss_and_gradients(
    network: Cell, inputs: tuple[Any, ...], weights: tuple[Parameter, ...], sens: float | Tensor | None
) -> tuple[Any, tuple[Tensor, ...]]:
    """`sens` scales the backward pass from its start, so that small float16 gradients survive it."""
    pullback = Pullback(weights)
    with pullback.recording():
        loss = staging.callee(network)(*inputs)
        ends = pullback.ends(loss if sens is None else scales.scaled(loss, Tensor(sens, dtypes.float32)))
        gradients = pullback.gradients(ends, None)[1]
    return pullback.release(loss), tuple(gradients)


class TrainOneStepCell(Cell):
    """One step of training: computes the loss and its gradients, and calls the optimizer.

    It does not switch the network to training; call `set_train()`. In the data parallel modes it reduces the
    gradients over the ranks first.

    Args:
        network: a Cell that gives the loss, such as a `WithLossCell`.
        optimizer: it updates its `parameters`, which are those that are differentiated.
        sens: a factor for the gradients, which the optimizer's `loss_scale` can undo.
        return_grad: whether to give the gradients too.

    Inputs:
        *inputs: those of `network`.

    Outputs:
        The loss from before the update; with `return_grad`, that and a dict of the gradients by name.

    Examples:
        >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
        >>> optimizer = nn.SGD(net.trainable_params(), 0.25)
        >>> step = nn.TrainOneStepCell(nn.WithLossCell(net, nn.MSELoss()), optimizer).set_train()
        >>> [step(Tensor([[1.0]]), Tensor([[2.0]])).item() for _ in range(3)]
        [4.0, 1.0, 0.25]
    """

    #: Subclasses read this. To end a run between two steps, use the callback `OnRequestExit`.
    use_graceful_exit = False

    def __init__(
        self, network: Cell, optimizer: Any, sens: float | None = None, return_grad: bool = False
    ) -> None:
        super().__init__(auto_prefix=False)
        if not (sens is None or isinstance(sens, Number | Tensor)):
            raise TypeError(f"For 'TrainOneStepCell', 'sens' must be a number, but got {sens!r}.")
        self.network, self.optimizer = network, optimizer
        if isinstance(network, Cell):
            network.set_grad()
        self.weights = optimizer.parameters
        self.grad = ops.GradOperation(get_by_list=True, sens_param=True)
        self.grad_no_sens = ops.GradOperation(get_by_list=True)
        self.sense_flag, self.return_grad = sens is not None, return_grad
        self.sens = 1.0 if sens is None else sens
        self.parallel_mode, self.reducer_flag = settings.parallel_mode(), settings.reduces_gradients()
        self.grad_reducer: Any = Identity()
        if self.reducer_flag:
            group = getattr(optimizer, "reducing_group", WORLD)
            self.grad_reducer = DistributedGradReducer(self.weights, group=group)
            self.mean, self.degree = self.grad_reducer.mean, self.grad_reducer.degree
            # The reducer has seen to the weights; statistics and frozen layers are left.
            trained = set(map(id, self.weights)) if group == WORLD else set()
            broadcast_if_asked(each for each in self.get_parameters() if id(each) not in trained)

    def construct(self, *inputs: Any) -> Any:
        sens = self.sens if self.sense_flag else None
        loss, gradients = loss_and_gradients(self.network, inputs, self.weights, sens)
        gradients = self.grad_reducer(gradients)
        self.optimizer(gradients)
        if self.return_grad:
            return loss, {weight.name: each for weight, each in zip(self.weights, gradients, strict=True)}
        return loss


class TrainOneStepWithLossScaleCell(TrainOneStepCell):
    """A step of training that scales the loss, so that small float16 gradients do not become zero.

    The gradients are divided by the scale again. If one holds an infinity or a NaN, the weights stay as they
    are.

    Args:
        network: a Cell that gives the loss.
        optimizer: it updates its `parameters`. Leave its `loss_scale` at 1.
        scale_sense: the scale, as a Tensor with one element; or a Cell that updates it, such as
            `DynamicLossScaleUpdateCell`.

    Inputs:
        *inputs: those of `network`.

    Outputs:
        `(loss, overflow, scale)`: the unscaled loss, a bool Tensor, and the scale of the next step.

    Examples:
        >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
        >>> step = nn.TrainOneStepWithLossScaleCell(
        ...     nn.WithLossCell(net, nn.MSELoss()), nn.SGD(net.trainable_params()), Tensor(1024.0)
        ... )
        >>> [each.item() for each in step(Tensor([[1.0]]), Tensor([[2.0]]))]
        [4.0, False, 1024.0]
    """

    def __init__(self, network: Cell, optimizer: Any, scale_sense: Any) -> None:
        super().__init__(network, optimizer)
        self.hyper_map, self.reduce_sum, self.less_equal = ops.HyperMap(), ops.ReduceSum(), ops.LessEqual()
        self.base, self.base0 = Tensor(1, dtypes.float32), Tensor(0, dtypes.int32)
        self.allreduce = ops.AllReduce()
        self.is_distributed, self.gpu_target = self.reducer_flag, devices.current().type == "cuda"
        self.loss_scaling_manager = scale_sense if hasattr(scale_sense, "get_loss_scale") else None
        if self.loss_scaling_manager is not None:
            scale_sense = Tensor(scale_sense.get_loss_scale(), dtypes.float32)
        if not isinstance(scale_sense, Tensor):
            raise TypeError(f"'scale_sense' must be a Cell or a Tensor, but got {scale_sense!r}.")
        if scale_sense.shape not in ((), (1,)):
            raise ValueError(f"'scale_sense' must hold one value, but has shape {scale_sense.shape}.")
        self.scale_sense = Parameter(scale_sense, "scale_sense")

    def construct(self, *inputs: Any) -> tuple[Any, Tensor, Tensor]:
        loss, gradients = loss_and_gradients(self.network, inputs, self.weights, self.scale_sense)
        gradients = self.grad_reducer(scales.unscaled(gradients, self.scale_sense))
        overflow = self.get_overflow_status(None, gradients)
        if not self.process_loss_scale(overflow):
            self.optimizer(gradients)
        return loss, overflow, self.scale_sense.value()

    def set_sense_scale(self, sens: Tensor) -> None:
        """Sets the loss scale."""
        if not isinstance(sens, Tensor):
            raise TypeError(f"For 'set_sense_scale', 'sens' must be a Tensor, but got {sens!r}.")
        writes.assign(self.scale_sense, sens)

    def start_overflow_check(self, pre_cond: Any, compute_input: Any) -> tuple[Tensor, Any]:
        """A clear status and `compute_input`. Overflow shows in the values, so there is no flag to reset."""
        return Tensor([0] * 8, dtypes.int32), compute_input

    def get_overflow_status(self, status: Any, compute_output: Any) -> Tensor:
        """Whether `compute_output` holds an infinity or a NaN, on any rank."""
        overflow = ~scales.all_finite(compute_output)
        return self.allreduce(overflow) if self.is_distributed else overflow

    def process_loss_scale(self, overflow: Any) -> Any:
        """Updates the scale, if there is a Cell for that, and returns `overflow`."""
        if self.loss_scaling_manager is None:
            return overflow
        return self.loss_scaling_manager(self.scale_sense, overflow)
