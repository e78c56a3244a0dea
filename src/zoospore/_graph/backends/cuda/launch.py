"""Hands a kernel's source to Triton, which compiles it on first use and keeps it on disk."""

import hashlib
import linecache
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any

import torch

from zoospore._graph.backends.cuda import kernel
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import Node, substitute
from zoospore._graph.sizes.assumptions import pinned

#: No contracted products and no flushed subnormals, so results are those of eager mode.
OPTIONS = {"enable_fp_fusion": False, "enable_reflect_ftz": False}


@cache
def function_of(source: str) -> Any:
    import triton
    from triton.language.extra import libdevice

    # Triton reads a function's source, as `inspect` does.
    name = f"<zoospore kernel {hashlib.sha256(source.encode()).hexdigest()[:16]}>"
    linecache.cache[name] = len(source), None, source.splitlines(keepends=True), name
    scope = {"__name__": __name__, "triton": triton, "tl": triton.language, "libdevice": libdevice}
    exec(compile(source, name, "exec"), scope)
    return scope["kernel"]


def _pinned(node: Node) -> Node:
    """Triton's source has its sizes in it."""
    (region,), builder = node.regions, Builder()
    renamed = {value: builder.input(pinned(value.type)) for value in region.inputs}
    for member in region.nodes:
        args = substitute(member.args, lambda value: renamed.get(value, value))
        made = builder.append(
            member.op, args, pinned(member.kwargs), [pinned(v.type) for v in member.outputs]
        )
        renamed.update(zip(member.outputs, made, strict=True))
    inner = builder.finish([renamed[value] for value in region.outputs])
    return replace(node, kwargs=pinned(node.kwargs), regions=(inner,))


def launcher(node: Node) -> Callable[..., list[torch.Tensor]]:
    """A function from the operands of a fused node to its results."""
    made, kinds = kernel.generate(_pinned(node)), [pinned(value.type) for value in node.outputs]
    launch, device = function_of(made.source)[(made.programs,)], [*node.args, *node.outputs][0].type.device
    index = torch.device(device).index

    def run(*operands: torch.Tensor) -> list[torch.Tensor]:
        results = [torch.empty_strided(k.shape, k.strides, dtype=k.dtype, device=device) for k in kinds]
        # Triton launches on the current device, wherever the tensors lie.
        with torch.cuda.device(-1 if index is None else index):
            launch(*operands, *results, made.rows, num_warps=made.warps, **OPTIONS)
        return results

    return run
