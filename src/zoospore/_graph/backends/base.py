"""What the passes and the run time know of a target. `_graph/__init__.py` registers the back ends."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache
from typing import TYPE_CHECKING

import torch

from zoospore._core.composites.attention import Settings
from zoospore._core.samplers import by_operators
from zoospore._core.threefry import portable_bits
from zoospore._core.updates import AdamSettings
from zoospore._graph.ir.graph import Node, TensorType, Value

if TYPE_CHECKING:
    from zoospore._graph.backends.listing import Listing, Writer
    from zoospore._graph.rules.expression import Decomposition, Expr

#: The dtypes that a code generator is expected to have.
DTYPES = frozenset([torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64])
DTYPES |= {torch.float16, torch.bfloat16, torch.float32, torch.float64}


class Backend(ABC):
    """A target's abilities and its work. The defaults are those of a target with no code generator."""

    #: The dtypes whose pointwise operators and reductions it fuses into kernels.
    dtypes: Collection[torch.dtype] = ()
    #: The names among its lowerings that take 16-bit floats as they are, not widened to float32.
    reads_halves: Collection[str] = ()
    #: How many rows to reduce keep the device busy; and, where there are fewer, the longest for one step.
    row_limits: tuple[int, int] = 512, 2**13
    #: Down columns: the most terms for the first of several steps, and the most that need no steps.
    column_limits: tuple[int, int] = 1024, 1024
    #: Whether the partial results of a long reduction are again too many for one step.
    splits_partial_results = True
    #: Whether a `check` costs no wait for the device.
    has_cheap_checks = False
    #: Whether a graph's checks are better read together, at its end.
    defers_checks = False
    #: Whether the library's kernels answer a bad index by ending the use of the device, and not by an error.
    asserts = False
    #: Whether it has kernels for `take` and `put`.
    indexes = False
    #: About how many bytes it moves in the time that a launch takes.
    launch_bytes = 2**16
    #: How many nodes may share a launch.
    most_in_launch = 1
    #: About how many element-wise instructions, on one element, take as long as reading a byte of memory.
    instructions_per_byte = 4
    #: Whether a kernel's result may take the place of an operand that it reads element by element.
    overwrites_operands = False
    #: Whether its temporaries lie in a planned arena.
    plans_memory = False
    #: The rows and the elements of a block of a product's result, with which it keeps its speed.
    least_block: tuple[int, int] = 2048, 2**26

    @property
    def fuses(self) -> bool:
        return bool(self.dtypes)

    def lowering(self, name: str, out: TensorType) -> Decomposition | None:
        """Its own rule for a library operator or a composite. The rule may still decline, by giving None."""
        return None

    def prefers_attention(self, q: TensorType, v: TensorType, is_masked: bool, settings: Settings) -> bool:
        """Whether it has a kernel for such heads that beats two products and a softmax."""
        return False

    def with_packed_factor(
        self, a: Expr, b: Expr, start: Expr | None = None, *, batch: int, order: Sequence[int]
    ) -> Expr | None:
        """A `contract` with `b` copied into the layout that its kernel reads, for a `b` that is reused."""
        return None

    def random_bits(self, key: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        """The kernel of `RANDOM_BITS` where nothing fuses it, as in eager mode."""
        return portable_bits(key, shape)

    def sample(
        self,
        key: torch.Tensor,
        kind: str,
        shape: Sequence[int],
        dtype: torch.dtype,
        parameters: Sequence[int],
    ) -> torch.Tensor:
        """The kernel of `SAMPLE`, which eager mode alone calls."""
        return by_operators(key, kind, shape, dtype, parameters)

    def adam(
        self, w: torch.Tensor, g: torch.Tensor, m: torch.Tensor, v: torch.Tensor, settings: AdamSettings
    ) -> bool:
        """Eager mode's update in one kernel, as `_core/updates.py` describes it."""
        return False

    def generates(self, node: Node) -> bool:
        """Whether the node becomes code of this back end's, as opposed to a call of the library."""
        return False

    def launch_key(self, node: Node) -> Hashable | None:
        """Equal for nodes that share one launch if they are neighbours and independent."""
        return None

    def writes_into(self, node: Node) -> bool:
        """Whether the node can put its results into memory that it is given, so that they can be planned."""
        return False

    def runs(self, node: Node) -> bool:
        """Whether its writer takes this node of its device. The library's takes the others."""
        return True

    def allocate(self, size: int) -> torch.Tensor:
        """An arena of this many bytes."""
        raise NotImplementedError(f"The back end {type(self).__name__} plans no memory.")

    @abstractmethod
    def writer(self, listing: Listing) -> Writer:
        """A function that turns consecutive nodes into kernels, and adds the lines that run them."""


_finders: dict[str, Callable[[str], Backend]] = {}


def register(kind: str, find: Callable[[str], Backend]) -> None:
    """`find` gives the back end for a device of this kind. The kind "library" serves all other devices."""
    _finders[kind] = cache(find)


def backend_for(device: str) -> Backend:
    return _finders.get(device.partition(":")[0], _finders["library"])(device)


def library() -> Backend:
    return _finders["library"]("")


def backend_of(value: Value) -> Backend:
    """The back end whose kernels can read and write this value, or else the library."""
    kind = value.type
    if kind.numel:
        backend = backend_for(kind.device)
        if kind.dtype in backend.dtypes:
            return backend
    return library()


def backend_running(node: Node) -> Backend:
    """The back end that generates this node, or else the library."""
    values = node.operands or node.outputs
    backend = backend_of(values[0]) if values else library()
    return backend if backend.generates(node) else library()
