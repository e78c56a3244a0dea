"""Training in the few directions in which the weights of an earlier run have moved most."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zoospore import ops
from zoospore._cell.cell import Cell
from zoospore._core import checks, dtypes
from zoospore._eager.operators.comm import collectives
from zoospore._eager.operators.shape import creation, writes
from zoospore._eager.tensor.parameter import Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor
from zoospore._formats import ckpt
from zoospore._formats.records import Damaged

Matrix = NDArray[np.floating]
#: How many step lengths the line search tries.
_TRIALS = 2
#: With less curvature along the last step than this, BFGS keeps its matrix.
_LEAST_CURVATURE = 1e-20


def _saved_weights(path: Path, weights: Sequence[Parameter]) -> Matrix:
    try:
        with path.open("rb") as file:
            records = ckpt.index(file)[0]
            if missing := [weight.name for weight in weights if weight.name not in records]:
                raise Damaged(f"it lacks {missing[0]!r}")
            return np.concatenate([np.asarray(records[each.name], np.float32).ravel() for each in weights])
    except Damaged as cause:
        raise ValueError(f"For 'dim_reduce', the checkpoint {str(path)!r} is of no use: {cause}.") from None


def principal_components(
    folder: str | os.PathLike[str] | None, weights: Sequence[Parameter], count: int
) -> Matrix:
    """Of the weights in the folder's checkpoints: a row for each component."""
    paths = [] if folder is None else sorted(Path(folder).glob("*.ckpt"))
    if len(paths) < count:
        raise ValueError(
            f"For 'dim_reduce', give a 'pca_mat_path', or a 'weight_load_dir' with {count} checkpoints."
        )
    samples = np.stack([_saved_weights(path, weights) for path in paths])
    components: Matrix = np.linalg.svd(samples - samples.mean(0), full_matrices=False)[2][:count]
    return components


def rows_of_rank(components: Matrix, rank: int, ranks: int) -> Matrix:
    """An equal share for each rank, which ends with zeros where the components run out."""
    share = -(-len(components) // ranks)
    return np.pad(components, ((0, share * ranks - len(components)), (0, 0)))[
        rank * share : (rank + 1) * share
    ]


class DimReduce(Cell):
    """One step: BFGS within the span of the components, and momentum (`gamma`, at the rate `alpha`) outside.

    The BFGS step is tried whole and times `rho`. The loss must fall by `sigma` of what the slope promises.
    `optimizer` is SGD with a rate of 1. `pca_mat_local` has this rank's share of the components, as rows.
    """

    def __init__(
        self,
        network: Cell,
        optimizer: Cell,
        weight: Sequence[Parameter],
        pca_mat_local: Matrix,
        n_components: int,
        rho: float,
        gamma: float,
        alpha: float,
        sigma: float,
        rank: int,
        rank_size: int,
    ) -> None:
        super().__init__(auto_prefix=False)
        self.network, self.optimizer, self.rank, self.rank_size = network, optimizer, rank, rank_size
        self.rho, self.gamma, self.alpha, self.sigma = rho, gamma, alpha, sigma
        self.n_components = checks.integer("DimReduce", "n_components", n_components, 1)
        shape = -(-n_components // rank_size), sum(each.size for each in weight)
        if pca_mat_local.shape != shape:
            raise ValueError(
                f"For 'DimReduce', 'pca_mat_local' must be {shape}, but is {pca_mat_local.shape}."
            )
        self._components = Tensor(pca_mat_local, dtypes.float32)
        size = shape[0] * rank_size
        #: The last gradient and the last step within the span, and the estimate of the inverse Hessian there.
        self.gk_last, self.sk = (Parameter(creation.zeros(size), requires_grad=False) for _ in range(2))
        self.bk = Parameter(creation.eye(size), requires_grad=False)
        self.grad_res_momentum = ParameterTuple(weight).clone("grad_res_momentum", "zeros")

    def _mean(self, loss: Tensor) -> Tensor:
        mean: Tensor = loss.float().mean()
        return collectives.all_reduce(mean, "sum", None) / self.rank_size if self.rank_size > 1 else mean

    def _projected(self, gradients: Sequence[Tensor]) -> Tensor:
        own: Tensor = self._components @ ops.cat([gradient.reshape(-1) for gradient in gradients])
        return collectives.all_gather(own, None) if self.rank_size > 1 else own

    def _expanded(self, coordinates: Tensor, weights: Sequence[Tensor]) -> list[Tensor]:
        flat = coordinates.reshape(self.rank_size, -1)[self.rank] @ self._components
        if self.rank_size > 1:
            flat = collectives.all_reduce(flat, "sum", None)
        parts = ops.split(flat, [weight.size for weight in weights])
        return [part.reshape(weight.shape) for part, weight in zip(parts, weights, strict=True)]

    def _inverse_hessian(self, slope: Tensor) -> Tensor:
        change = slope - self.gk_last
        curvature = (change * self.sk).sum()
        # Before the first step `sk` is zero, and so the matrix stays.
        step = self.sk * ops.where(curvature > _LEAST_CURVATURE, 1 / curvature, 0.0)
        mixing = creation.eye(slope.size) - ops.outer(step, change)
        updated: Tensor = mixing @ self.bk @ mixing.T + ops.outer(step, self.sk)
        return updated

    def construct(
        self,
        loss: Tensor,
        old_grad: Sequence[Tensor],
        loss_scale: Tensor | float,
        weight: Sequence[Parameter],
        weight_clone: Sequence[Parameter],
        *inputs: object,
    ) -> Tensor:
        """`old_grad` carries `loss_scale`. `weight_clone` gets the new weights too."""
        gradients = [gradient.float() / loss_scale for gradient in old_grad]
        slope, before = self._projected(gradients), self._mean(loss)
        inverse = self._inverse_hessian(slope)
        direction = -(inverse @ slope)
        moves, length = self._expanded(direction, weight), creation.zeros(())
        start = [now.value() for now in weight]
        for trial in [self.rho**power for power in range(_TRIALS)]:
            if length == 0:
                for now, kept, move in zip(weight, start, moves, strict=True):
                    writes.assign(now, kept + trial * move)
                promised = self.sigma * trial * (slope * direction).sum()
                length = (self._mean(self.network(*inputs)) < before + promised).float() * trial
        for state, value in ((self.sk, length * direction), (self.gk_last, slope), (self.bk, inverse)):
            writes.assign(state, ops.where(length > 0, value, state))
        table = zip(self.grad_res_momentum, gradients, self._expanded(slope, weight), strict=True)
        for momentum, gradient, inside in table:
            writes.assign(momentum, self.gamma * momentum + gradient - inside)
        for now, kept in zip(weight, start, strict=True):
            writes.assign(now, kept)
        steps = zip(self.grad_res_momentum, moves, strict=True)
        self.optimizer(tuple([self.alpha * momentum - length * move for momentum, move in steps]))
        for clone, now in zip(weight_clone, weight, strict=True):
            writes.assign(clone, now)
        return loss
