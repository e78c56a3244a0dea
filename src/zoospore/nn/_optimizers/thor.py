"""THOR: momentum on gradients that Kronecker factors of the Fisher matrix have preconditioned."""

from collections.abc import Callable, Sequence

from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._distributed import groups, settings
from zoospore._eager.operators.comm import replicas
from zoospore._eager.operators.optim import curvature
from zoospore._eager.operators.optim.updates import descent
from zoospore._eager.operators.optim.updates.steps import apply
from zoospore._eager.operators.shape import creation, writes
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore.nn._layers.normalization import LayerNorm
from zoospore.nn._layers.thor import Conv2dThor, ThorLayer, convert_layers
from zoospore.nn._optimizers.base import Gradients, Optimizer

#: Only diagonal blocks of this size are inverted.
BLOCK = 128
Filter = Callable[[Parameter], bool]


def _is_table(layer: ThorLayer) -> bool:
    return layer.matrix_a.ndim == 1


def _unit_inverses(layer: ThorLayer) -> tuple[Tensor, Tensor]:
    inputs, outputs = layer.matrix_a.shape[0], layer.matrix_g.shape[0]
    if _is_table(layer):
        return creation.ones(inputs), curvature.identity_blocks(outputs, outputs)
    return curvature.identity_blocks(inputs, BLOCK), curvature.identity_blocks(outputs, BLOCK)


class ThorGpu(Optimizer):
    """What `thor` returns, on every device."""

    def __init__(
        self,
        net: Cell,
        learning_rate: Tensor,
        damping: Tensor,
        momentum: float,
        weight_decay: float = 0.0,
        loss_scale: float = 1.0,
        batch_size: int = 32,
        use_nesterov: bool = False,
        decay_filter: Filter = lambda x: True,
        split_indices: Sequence[int] | None = None,
        enable_clip_grad: bool = False,
        frequency: int = 100,
    ) -> None:
        super().__init__(learning_rate, net.trainable_params(), weight_decay, loss_scale)
        for name, value, kind in (
            ("learning_rate", learning_rate, Tensor),
            ("damping", damping, Tensor),
            ("use_nesterov", use_nesterov, bool),
        ):
            if not isinstance(value, kind):
                raise TypeError(f"For 'thor', '{name}' must be a {kind.__name__}, but got {value!r}.")
        checks.rank("damping", damping._data, 0, 1)
        self.damping, self.batch_size = damping.float(), checks.integer("thor", "batch_size", batch_size, 1)
        self.momentum = Parameter(Tensor(checks.number_in("thor", "momentum", momentum, 0)))
        self.frequency = checks.integer("thor", "frequency", frequency, 2)
        self.use_nesterov, self.enable_clip_grad, self.thor = use_nesterov, enable_clip_grad, True
        self.params, self.moments = self.parameters, self.parameters.clone("moments", "zeros")
        self.decay_flags = tuple(bool(decay_filter(weight)) for weight in self.parameters)
        self._decay = checks.number_in("thor", "weight_decay", weight_decay, 0)
        self.cov_step = Parameter(Tensor([0], dtypes.int32), requires_grad=False)
        self.is_distributed = settings.reduces_gradients()
        self._find_layers([cell for _, cell in net.cells_and_names()])

    def _find_layers(self, cells: Sequence[Cell]) -> None:
        layers = {id(cell.preconditioned): cell for cell in cells if isinstance(cell, ThorLayer)}
        norms = {id(each) for cell in cells if isinstance(cell, LayerNorm) for each in cell.get_parameters()}
        self._layers = tuple(layers[id(weight)] for weight in self.parameters if id(weight) in layers)
        places = {id(layer.preconditioned): at for at, layer in enumerate(self._layers)}
        #: For each weight, its layer's place among those; and whether it is a LayerNorm's.
        self._roles = tuple((places.get(id(weight)), id(weight) in norms) for weight in self.parameters)
        starts = [*map(_unit_inverses, self._layers)]
        self.matrix_a, self.matrix_g = (
            ParameterTuple(
                Parameter(pair[side], f"matrix_{name}_inv_{at}", False) for at, pair in enumerate(starts)
            )
            for side, name in enumerate("ag")
        )
        for layer in self._layers:
            layer._schedule = self.cov_step, self.frequency

    def get_frequency(self) -> int:
        """Every how many steps the factors and their inverses are computed anew."""
        return self.frequency

    def _invert(self, layer: ThorLayer, a_inverse: Parameter, g_inverse: Parameter, damping: Tensor) -> None:
        a: Tensor = layer.matrix_a
        g: Tensor = layer.matrix_g
        if self.is_distributed:
            a, g = replicas.summed([a, g], groups.job_size(), groups.WORLD)
        # The loss is a scaled mean, and the Fisher matrix is of one sample's plain gradient.
        g = g * (self.batch_size / self.loss_scale) ** 2
        windows = layer.a_normalizer.reshape(()) / self.batch_size if isinstance(layer, Conv2dThor) else 1.0
        root, scale = (damping / windows).sqrt(), windows**-0.5
        if _is_table(layer):
            writes.assign(a_inverse, 1 / (a / self.batch_size + root))
        else:
            writes.assign(a_inverse, curvature.inverse_blocks(a, root, a_inverse) * scale)
        writes.assign(g_inverse, curvature.inverse_blocks(g, root, g_inverse) * scale)

    def _preconditioned(self, at: int, gradient: Tensor) -> Tensor:
        a, g, matrix = self.matrix_a[at], self.matrix_g[at], gradient.reshape(gradient.shape[0], -1)
        if _is_table(self._layers[at]):
            return a[:, None] * curvature.times_blocks(g, matrix.T).T
        return curvature.times_blocks(a, curvature.times_blocks(g, matrix).T).T.reshape(gradient.shape)

    def construct(self, gradients: Gradients) -> tuple[bool, ...]:
        self._check_gradients(gradients)
        damping = self.damping[self.cov_step].reshape(()) if self.damping.ndim else self.damping
        if self.thor and self.cov_step % self.frequency == 0:
            for layer, a_inverse, g_inverse in zip(self._layers, self.matrix_a, self.matrix_g, strict=True):
                self._invert(layer, a_inverse, g_inverse, damping)
        columns = self.scale_grad(gradients), self._begin_step(), self._roles, self.decay_flags
        for gradient, rate, (at, is_norm), decays, weight, moment in zip(
            *columns, self.parameters, self.moments, strict=True
        ):
            if at is not None:
                gradient = self._preconditioned(at, gradient)
            elif is_norm:
                gradient = gradient / (gradient * gradient / self.batch_size + damping.sqrt())
            if decays and self._decay:
                gradient = gradient + weight * self._decay
            if self.enable_clip_grad:
                gradient = gradient / (gradient * gradient).sum().sqrt().clamp(min=1)
            apply(
                "thor", descent.momentum, (weight, moment), gradient, rate, self.momentum, self.use_nesterov
            )
        writes.assign_add(self.cov_step, 1)
        return (True,) * len(gradients)


def thor(
    net: Cell,
    learning_rate: Tensor,
    damping: Tensor,
    momentum: float,
    weight_decay: float = 0.0,
    loss_scale: float = 1.0,
    batch_size: int = 32,
    use_nesterov: bool = False,
    decay_filter: Filter = lambda x: True,
    split_indices: Sequence[int] | None = None,
    enable_clip_grad: bool = False,
    frequency: int = 100,
) -> ThorGpu:
    """A second-order optimizer for `net`, whose dense, convolution and embedding layers it converts.

    Their gradient becomes `inv(G + sqrt(damping)) @ gradient @ inv(A + sqrt(damping))`, with inverses that
    are renewed every `frequency` steps. `learning_rate` and `damping` have a value for each step.
    `split_indices` only tunes MindSpore's communication.
    """
    convert_layers(net)
    options = use_nesterov, decay_filter, split_indices, enable_clip_grad, frequency
    return ThorGpu(net, learning_rate, damping, momentum, weight_decay, loss_scale, batch_size, *options)
