"""A CUDA GPU: fused kernels from Triton. Its libraries keep the products, convolutions and pools."""

import importlib.util
import os
import shutil
import sysconfig
from collections.abc import Hashable, Sequence
from functools import partial

import torch

from zoospore._core.composites.attention import ATTENTION, Settings, suits_library
from zoospore._core.notices import warn_once
from zoospore._core.updates import AdamSettings
from zoospore._graph.backends.base import DTYPES, backend_of
from zoospore._graph.backends.cuda import (
    adam,
    bundles,
    indexing,
    kernel,
    lowering,
    random_bits,
    replay,
    segments,
)
from zoospore._graph.backends.cuda.attention import lowering as attention
from zoospore._graph.backends.cuda.launch import Launchable, launcher
from zoospore._graph.backends.library import Library
from zoospore._graph.backends.listing import Listing, indented
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, TensorType, Value
from zoospore._graph.passes.effects import written_by
from zoospore._graph.passes.indexing import WRITE_AT
from zoospore._graph.rules.expression import Decomposition
from zoospore._graph.sizes.assumptions import is_symbolic

_LOWERINGS = lowering.RULES | attention.RULES


def _rows_kernel(node: Node) -> kernel.Kernel:
    return indexing.generate(node) if node.op is WRITE_AT else kernel.generate(node)


def _launched(listing: Listing, made: Launchable, operands: Sequence[Value], results: Sequence[Value]) -> str:
    given = made, [value.type for value in results], [*operands, *results][0].type.device
    launch = listing.for_each_arena(launcher, f"*{listing.refer(given)}")
    return f"{launch}({', '.join(map(listing.text, operands))})"


class Cuda(Library):
    asserts = defers_checks = True
    reads_halves = frozenset(_LOWERINGS)
    most_in_launch = bundles.MOST_MEMBERS

    def __init__(self, has_triton: bool) -> None:
        self.dtypes = DTYPES if has_triton else ()

    def lowering(self, name: str, out: TensorType) -> Decomposition | None:
        if not self.fuses or (name in attention.RULES and not attention.has_kernel(out)):
            return None
        return _LOWERINGS.get(name)

    def random_bits(self, key: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
        return random_bits.run(key, shape) if self.fuses else super().random_bits(key, shape)

    def adam(
        self, w: torch.Tensor, g: torch.Tensor, m: torch.Tensor, v: torch.Tensor, settings: AdamSettings
    ) -> bool:
        return self.fuses and adam.run(w, g, m, v, settings)

    def prefers_attention(self, q: TensorType, v: TensorType, is_masked: bool, settings: Settings) -> bool:
        if self.fuses and attention.has_kernel(q, v):
            return True
        return q.dtype is not torch.float64 and suits_library(is_masked, settings)

    def generates(self, node: Node) -> bool:
        if node.op is WRITE_AT:
            # Where indices repeat, the library alone can say which value stays.
            is_plain = not (node.kwargs["accumulate"] or torch.are_deterministic_algorithms_enabled())
            return is_plain and all(backend_of(value) is self for value in node.operands)
        return node.op is ops.FUSED or node.op in attention.GENERATORS

    def launch_key(self, node: Node) -> Hashable | None:
        has_rows = node.op in (ops.FUSED, WRITE_AT) and self.generates(node)
        if not has_rows or is_symbolic([value.type for value in (*node.operands, *node.outputs)]):
            return None
        return bundles.key_of(node, _rows_kernel(node))

    def call(self, listing: Listing, node: Node) -> str:
        if self.generates(node):
            generate = attention.GENERATORS.get(node.op, _rows_kernel)
            return _launched(listing, generate(node), node.operands, node.outputs)
        if node.op is ATTENTION.operator:
            # Its gradient is the library's too, which needs no statistics.
            return self.call_of(listing, ATTENTION.fused, node)
        return super().call(listing, node)

    def write(self, listing: Listing, nodes: Sequence[Node]) -> None:
        for segment, is_replayed in segments.segments(nodes, listing.replays):
            (self._write_replayed if is_replayed else self._write_launches)(listing, segment)

    def _write_launches(self, listing: Listing, nodes: Sequence[Node]) -> None:
        for run in bundles.runs(nodes, self.launch_key):
            if len(members := [node for node in run if node.op not in ops.VIEWS]) < 2:
                super().write(listing, run)
                continue
            operands, launch = bundles.bundled(members, [*map(_rows_kernel, members)])
            results = [value for node in members for value in node.outputs]
            listing.begin(members)
            call = _launched(listing, launch, operands, results)
            listing.lines.append(f"[{', '.join(map(listing.name, results))}] = {call}")
            listing.release(run)

    def _write_replayed(self, listing: Listing, nodes: Sequence[Node]) -> None:
        """The nodes become a function of their own, from the values before them to those needed after."""
        plan, before = listing.plan, set(listing.names)
        work = [node for node in nodes if node.op not in ops.VIEWS]
        inputs = [v for v in dict.fromkeys(plan.owner(v) for n in work for v in n.operands) if v in before]
        released = {value for node in nodes for value in plan.released.get(node, ())}
        made = [value for node in work for value in node.outputs if value.type]
        results = [value for value in made if value not in released]
        listing.begin(nodes)
        outer, listing.lines, listing.replays = listing.lines, [], False
        self._write_launches(listing, nodes)
        body, listing.lines, listing.replays = listing.lines, outer, True
        taken, given = ("".join(f"{listing.names[value]}, " for value in each) for each in (inputs, results))
        listing.preamble += [f"def segment({taken}printouts=None):", *indented([*body, f"return [{given}]"])]
        handed_out = set(map(plan.owner, listing.graph.outputs))
        replayed = partial(
            replay.Replay,
            device=[*inputs, *made][0].type.device,
            written={inputs.index(plan.owner(target)) for node in work for target in written_by(node)},
            handed_out={at for at, value in enumerate(results) if value in handed_out},
            recordings=replay.Recordings(),
        )
        footprint = (
            segments.peak_bytes(nodes, plan),
            sum(value.type.span for value in results),
            sum(value.type.span for value in results if value not in handed_out),
        )
        run = listing.for_each_arena(replayed, f"segment, {listing.refer(footprint)}")
        listing.lines.append(f"[{given}] = {run}({taken})")
        listing.release(nodes, among=before.__contains__)


def can_build_launcher() -> bool:
    """Triton compiles its launcher as an extension of Python. It looks for the headers in the same way."""
    scheme = sysconfig.get_default_scheme().replace("posix_local", "posix_prefix")
    has_headers = os.path.exists(os.path.join(sysconfig.get_path("include", scheme), "Python.h"))
    return has_headers and bool(os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang"))


def find(device: str) -> Cuda:
    has_triton = importlib.util.find_spec("triton") and can_build_launcher()
    if has_triton and torch.cuda.get_device_capability(device)[0] >= 8:
        return Cuda(has_triton=True)
    warn_once(
        "Nothing is fused on this GPU: fusion needs Triton, a C compiler, Python's headers "
        "and compute capability 8.0."
    )
    return Cuda(has_triton=False)
