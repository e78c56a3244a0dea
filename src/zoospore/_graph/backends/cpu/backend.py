"""The CPU: kernels from LLVM, which a launch table runs."""

import platform
from collections.abc import Sequence

import torch

from zoospore._core.composites.attention import Settings
from zoospore._graph.backends.base import DTYPES, Backend, backend_running
from zoospore._graph.backends.cpu import native, sampling
from zoospore._graph.backends.cpu.lowering import attention, convolutions, pools, products
from zoospore._graph.backends.cpu.machine import host
from zoospore._graph.backends.cpu.products import costs
from zoospore._graph.backends.cpu.writer import NativeWriter
from zoospore._graph.backends.listing import Listing, Writer
from zoospore._graph.ir.graph import Node, TensorType
from zoospore._graph.passes import assembly
from zoospore._graph.rules.expression import Decomposition, Expr

_CAPABILITY = torch.backends.cpu.get_cpu_capability()
#: Elsewhere LLVM would convert float16 through a runtime library, which need not be loaded.
_CONVERTS_FLOAT16 = _CAPABILITY.startswith("AVX") or platform.machine() in ("aarch64", "arm64")
_LOWERINGS = products.RULES | convolutions.RULES | assembly.RULES | pools.RULES | attention.RULES


class Cpu(Backend):
    dtypes = DTYPES if _CONVERTS_FLOAT16 else DTYPES - {torch.float16}
    reads_halves = frozenset([*assembly.RULES, *attention.RULES, *products.RULES])
    row_limits = 8, 2**15
    column_limits = 256, 0
    splits_partial_results = False
    has_cheap_checks = True
    indexes = True
    launch_bytes = 0
    instructions_per_byte = 4 if _CAPABILITY == "AVX512" else 3
    overwrites_operands = True
    plans_memory = True
    least_block = 512, 2**21

    def lowering(self, name: str, out: TensorType) -> Decomposition | None:
        if name in convolutions.RULES and costs.library_convolves(out.dtype, host().processor):
            return None
        return _LOWERINGS.get(name)

    def prefers_attention(self, q: TensorType, v: TensorType, is_masked: bool, settings: Settings) -> bool:
        return q.dtype in self.dtypes and attention.pays(q, v)

    def with_packed_factor(
        self, a: Expr, b: Expr, start: Expr | None = None, *, batch: int, order: Sequence[int]
    ) -> Expr | None:
        return products.in_panels(a, b, start, batch=batch, order=order)

    def random_bits(self, key: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        return sampling.sample(key, "bits", shape, torch.int32, ())

    def sample(
        self,
        key: torch.Tensor,
        kind: str,
        shape: Sequence[int],
        dtype: torch.dtype,
        parameters: Sequence[int],
    ) -> torch.Tensor:
        run = sampling.sample if dtype in self.dtypes else super().sample
        return run(key, kind, shape, dtype, parameters)

    def generates(self, node: Node) -> bool:
        return native.runs_natively(node)

    def writes_into(self, node: Node) -> bool:
        return True

    def runs(self, node: Node) -> bool:
        return backend_running(node) is self

    def allocate(self, size: int) -> torch.Tensor:
        return torch.empty(size, dtype=torch.uint8, device="cpu")

    def writer(self, listing: Listing) -> Writer:
        return NativeWriter(self, listing)
