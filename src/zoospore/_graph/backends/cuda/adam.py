"""Adam's update outside a graph: one Triton kernel for any size, in the place of a dozen of the library's."""

from functools import cache

import torch

from zoospore._core.torch_private import materialised
from zoospore._core.updates import AdamSettings
from zoospore._graph.backends.cuda import launch
from zoospore._graph.backends.cuda.kernel import source_of
from zoospore._graph.ir.loops import ceiling

_BLOCK, _WARPS = 1024, 4
_SETTINGS = "rate", "beta1", "beta2", "eps", "decay", "rest1", "rest2"


@cache
def _source(are_tensors: tuple[bool, ...], decays: bool) -> str:
    """A `rest` is one less its beta, from before that was rounded to float32."""
    read = (f"1 - tl.load({name})" if "rest" in name else f"tl.load({name})" for name in _SETTINGS)
    lines = [
        f"{name}_ = ({text}).to(tl.float32)" if is_tensor else f"{name}_ = {name}"
        for name, text, is_tensor in zip(_SETTINGS, read, are_tensors, strict=True)
    ]
    lines += [
        f"x = tl.program_id(0).to(tl.int64) * {_BLOCK} + tl.arange(0, {_BLOCK})",
        "has_x = x < count",
        "weight = tl.load(w + x, has_x)",
        "gradient = tl.load(g + x, has_x)",
        "mean = tl.load(m + x, has_x) * beta1_ + gradient * rest1_",
        "square = tl.load(v + x, has_x) * beta2_ + gradient * rest2_ * gradient",
        "direction = tl.div_rn(mean, tl.sqrt_rn(square) + eps_)" + " + weight * decay_" * decays,
        "tl.store(m + x, mean, has_x)",
        "tl.store(v + x, square, has_x)",
        "tl.store(w + x, weight - direction * rate_, has_x)",
    ]
    return source_of(["w", "g", "m", "v", *_SETTINGS, "count"], lines)


def run(w: torch.Tensor, g: torch.Tensor, m: torch.Tensor, v: torch.Tensor, settings: AdamSettings) -> bool:
    """Whether it took these operands, which have one shape."""
    state, device, count = (w, m, v), w.device, w.numel()
    tensors = [g, m, v, *(x for x in settings if isinstance(x, torch.Tensor))]
    if not count or any(x.device != device for x in tensors) or g.dtype is not torch.float32:
        return False
    if not all(x.dtype is torch.float32 and x.is_contiguous() for x in state):
        return False
    given = [x if isinstance(x, torch.Tensor) else float(x) for x in settings]
    given += [beta if isinstance(beta, torch.Tensor) else 1 - beta for beta in given[1:3]]
    are_tensors = tuple(isinstance(x, torch.Tensor) for x in given)
    kernel = launch.function_of(_source(are_tensors, are_tensors[4] or bool(given[4])))
    with torch.cuda.device(w.get_device()):
        kernel[(ceiling(count, _BLOCK),)](
            w, materialised(g).contiguous(), m, v, *given, count, num_warps=_WARPS, **launch.OPTIONS
        )
    torch.autograd.graph.increment_version(state)
    return True
