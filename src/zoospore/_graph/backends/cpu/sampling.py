"""Draws outside a graph: one kernel for each formula and dtype, whatever the size."""

import ctypes
import threading
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, cast

import torch

from zoospore._core.samplers import FORMULAS, SIBLING_STEP
from zoospore._graph.backends.cpu import vector_math
from zoospore._graph.backends.cpu.assembler import Function, Vector
from zoospore._graph.backends.cpu.indices import Index, along, setting
from zoospore._graph.backends.cpu.kernel import Kernel
from zoospore._graph.backends.cpu.launch import Table
from zoospore._graph.backends.cpu.machine import host
from zoospore._graph.ir.loops import ceiling

#: The elements of a work item. It divides 2**32, so the positions in one have the same high word.
_ITEM = 1024


class _Vectors(NamedTuple):
    """Implements `samplers.Source`."""

    key: Vector
    counter: tuple[Vector, Vector]

    def word(self, number: int) -> Vector:
        key = vector_math.key_words(self.key ^ number * SIBLING_STEP, self.counter[0].width)
        return vector_math.threefry(*key, *self.counter)

    def apply(self, name: str, x: Vector, *others: int) -> Vector:
        # Our approximations are for float32.
        is_exact = x.dtype is torch.float64 and name in ("log", "sin", "cos")
        return x.intrinsic(name) if is_exact else vector_math.EMITTERS[name](x, *others)


@cache
def _source(kind: str, dtype: torch.dtype, parameters: int) -> str:
    code = Function(2)
    key, out = code.load(code.operand(0), torch.int64, 1, 0), code.operand(1)
    count, *given = (setting(code, 0) for _ in range(1 + parameters))
    with code.loop("%begin", "%end") as item:
        first = Index(code, item) * _ITEM

        def fill(offset: Index | int, width: int) -> None:
            position = first + offset
            counter = position.counting(torch.int32, width), (first // 2**32).vector(torch.int32, width)
            drawn = FORMULAS[kind](
                _Vectors(key, counter), dtype, *(x.vector(torch.int64, width) for x in given)
            )
            code.store(
                code.address(out, position.name, dtype.itemsize),
                cast(Vector, drawn).to(dtype),
                dtype.itemsize,
            )

        # Each round of the cipher waits for the last, so several registers go side by side.
        along(code, (count - first).at_most(_ITEM), 4 * host().processor.lanes, fill)
    return code.module()


@lru_cache(256)
def _launcher(source: str, settings: tuple[int, ...], thread: int) -> Callable[[int, int], None]:
    """Takes the addresses of the key and of the result. Each thread has its own slots for them."""
    table, slots, count = Table(), (ctypes.c_void_p * 3)(), settings[0]
    work = count * vector_math.COSTS["threefry"]
    table.launch(Kernel(source, ceiling(count, _ITEM), settings, work), [(1, 0), (2, 0)])
    run = table.runner(slots)

    def launch(key: int, out: int) -> None:
        slots[1], slots[2] = key, out
        run()

    return launch


def sample(
    key: torch.Tensor, kind: str, shape: Sequence[int], dtype: torch.dtype, parameters: Sequence[int]
) -> torch.Tensor:
    out = key.new_empty(shape, dtype=dtype)
    launch = _launcher(
        _source(kind, dtype, len(parameters)), (out.numel(), *parameters), threading.get_ident()
    )
    launch(key.data_ptr(), out.data_ptr())
    return out
