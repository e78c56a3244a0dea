"""Moves batches to a GPU while it is still working on the step before."""

from functools import cache

import torch


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


def upload(batch: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Nothing waits on the host, and the caller may overwrite `batch` at once: it goes by a pinned copy."""
    side, current = _stream(device), torch.cuda.current_stream(device)
    pinned = torch.empty_like(batch, pin_memory=True).copy_(batch)
    with torch.cuda.stream(side):
        moved = pinned.to(device, non_blocking=True)
    current.wait_stream(side)
    # Its memory is the side stream's, which must not use it again while this one still does.
    moved.record_stream(current)
    return moved
