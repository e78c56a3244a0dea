"""The memory that a running program has to itself: its temporaries, and results that it can use again."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import torch

from zoospore._core.torch_private import storage_users, without_dispatch_modes
from zoospore._graph.ir.graph import TensorType

if TYPE_CHECKING:
    from zoospore._graph.backends.listing import Module

#: From this size on, the C library may return freed memory to the system, and then each page faults again.
_LEAST_RECYCLED_BYTES = 2**17
_SMALL_BYTES = 2**12
#: Each set of sizes is a module of its own.
_MOST_BOUND = 256
_EMPTY = torch.empty(0, dtype=torch.uint8, device="cpu")

#: A program's function. It takes a list for what is to be printed, and then the inputs.
Run = Callable[..., list[torch.Tensor]]
_Recent = deque[torch.UntypedStorage]


class Arena:
    """Serves one call at a time, of any graph of a function. It is as large as the largest one needs."""

    def __init__(self) -> None:
        self.buffer = _EMPTY
        #: The module that ran last, and the one before it.
        self.module: Module | None = None
        self._previous: Module | None = None
        self.run: Run
        self._bound: dict[Module, tuple[Run, list[_Recent]]] = {}
        self._recycled: list[_Recent] = []

    def switch_to(self, module: Module) -> Run:
        # Two programs keep their results' memory: a forward and a backward half take turns.
        if self._previous is not module and self._previous in self._bound:
            for recent in self._bound[self._previous][1]:
                recent.clear()
        self._previous, self.module = self.module, None
        if module not in self._bound:
            with without_dispatch_modes(), torch.no_grad():
                self._bind(module)
        self.module, self.run = module, self._bound[module][0]
        return self.run

    def _bind(self, module: Module) -> None:
        if module.size > (before := len(self.buffer)):
            # All that points into the old buffer goes first, so that the two are never held together.
            self._bound.clear()
            vars(self).pop("run", None)
            self.buffer = _EMPTY
            self.buffer = module.backend.allocate(max(module.size, before + before // 256 * 64))
        if len(self._bound) >= _MOST_BOUND:
            del self._bound[next(iter(self._bound))]
        self._recycled = []
        self._bound[module] = module.bind(self), self._recycled

    def view(self, kind: TensorType, offset: int) -> torch.Tensor:
        elements = self.buffer.view(kind.dtype)
        return elements.as_strided(kind.shape, kind.strides, offset // kind.dtype.itemsize)

    def allocator(self, kind: TensorType) -> Callable[[], torch.Tensor]:
        """Makes memory for a result. A large one gets that of an earlier one that nobody holds any more."""
        fresh = partial(torch.empty_strided, kind.shape, kind.strides, dtype=kind.dtype, device=kind.device)
        if kind.span < _LEAST_RECYCLED_BYTES:
            # Half the cost of passing the sizes each time.
            return partial(torch.empty_like, fresh()) if kind.span < _SMALL_BYTES and kind.is_dense else fresh
        # Two, since a caller's variable holds the last result until the next has been made.
        recent: _Recent = deque(maxlen=2)
        self._recycled.append(recent)

        def recycled() -> torch.Tensor:
            for storage in recent:
                if storage_users(storage) == 1:
                    result = torch.empty(0, dtype=kind.dtype, device=kind.device)
                    return result.set_(storage, 0, kind.shape, kind.strides)
            result = fresh()
            recent.append(result.untyped_storage())
            return result

        return recycled
