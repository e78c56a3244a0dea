"""Repeating a recorded sequence of allocations, to see what a memory pool makes of it."""

import csv
import os
from pathlib import Path

import torch

from zoospore._core import devices
from zoospore._devices import memory

_COLUMNS = ("start_time_stamp", "end_time_stamp", "size")


def _blocks(path: Path) -> list[tuple[int, ...]]:
    with path.open(newline="") as file:
        try:
            blocks = [tuple(int(row[column]) for column in _COLUMNS) for row in csv.DictReader(file)]
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f"For 'memory_replay', {str(path)!r} needs integer columns {_COLUMNS}."
            ) from None
    if any(end < start or size < 0 for start, end, size in blocks):
        raise ValueError(f"For 'memory_replay', a block in {str(path)!r} has a negative size or lifetime.")
    return blocks


def memory_replay(file_path: str | os.PathLike[str]) -> None:
    """Allocates and frees the blocks of MindSpore's `memory_block.csv` in order, and prints the peaks."""
    blocks = _blocks(Path(file_path))
    events = [(block[is_end], is_end, at) for at, block in enumerate(blocks) for is_end in (False, True)]
    live: dict[int, torch.Tensor] = {}
    used = most_used = most_reserved = 0
    for _, is_end, at in sorted(events):
        if is_end:
            used -= live.pop(at).numel()
        else:
            live[at] = torch.empty(blocks[at][2], dtype=torch.uint8, device=devices.current())
            used += blocks[at][2]
            most_used, most_reserved = max(most_used, used), max(most_reserved, memory.memory_reserved())
    print(
        f"{len(blocks)} blocks: at most {most_used:,} B in use, and {most_reserved:,} B in the device's pool"
    )
