"""Data parallel training by a wrapper around the network."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._distributed import groups
from zoospore._eager.operators.comm import replicas
from zoospore._eager.tensor.tensor import Tensor

__all__ = ["DistributedDataParallel"]


class DistributedDataParallel(Cell):
    """Runs `module`. Its weights' gradients are averaged over the ranks, and add up until `zero_grad`.

    The arguments after `process_group` tune MindSpore's buckets, and change no result.
    """

    def __init__(
        self,
        module: Cell,
        init_sync: bool = True,
        process_group: str | None = None,
        bucket_cap_mb: int | None = None,
        find_unused_parameters: bool = False,
        average_in_collective: bool = False,
        static_graph: bool = False,
        reducer_mode: str = "CppReducer",
    ) -> None:
        super().__init__(auto_prefix=False)
        checks.one_of(self.cls_name, "reducer_mode", reducer_mode, ("CppReducer", "PythonReducer"))
        group = groups.connected(self.cls_name, process_group)
        self.module, self.process_group, self._size, self._syncs = module, group.name, group.size, True
        self._sums: dict[str, Tensor] = {}
        if init_sync:
            replicas.copy_from(group.ranks[0], [*module.get_parameters()], group.name)
        for at, weight in enumerate(module.trainable_params()):
            weight.register_hook(partial(self._reduced, str(at)))

    def _reduced(self, key: str, gradient: Tensor) -> Tensor:
        total = gradient + self._sums[key] if key in self._sums else gradient
        # A sum that the ranks already agree on is its own mean.
        [total] = replicas.summed([total], self._size, self.process_group) if self._syncs else [total]
        self._sums[key] = total.clone()
        return total

    def construct(self, *inputs: object, **inputs_dict: object) -> object:
        return self.module(*inputs, **inputs_dict)

    def zero_grad(self) -> None:
        """The next gradients start from zero."""
        self._sums = {}

    @contextmanager
    def no_sync(self) -> Iterator[None]:
        """Gradients in the block stay on their rank. The first after it is averaged together with them."""
        before, self._syncs = self._syncs, False
        try:
            yield
        finally:
            self._syncs = before
