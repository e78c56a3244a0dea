"""The sizes of what a compiled call holds."""

import math
import re

import zoospore as ms
from zoospore._jit.regions import call


def largest_value(explanation):
    """The elements of the largest result of any operator that is not a view."""
    results = re.findall(r" = (?!expand|reshape|permute).*  # \w+\[([\d, ]+)\]", explanation)
    return max(math.prod(map(int, sizes.split(","))) for sizes in results)


def planned_bytes(function, *args):
    return int(re.search(r"Planned memory: (\d+)", ms.explain(function, *args))[1])


def watch_halves(monkeypatch):
    """Gives the list to which each half of a compiled function under `grad` adds its largest input's size."""
    sizes, run = [], call._run

    def watched(graph, arenas, values, tensors, *rest):
        sizes.append(max(tensor.numel() for tensor in tensors))
        return run(graph, arenas, values, tensors, *rest)

    monkeypatch.setattr(call, "_run", watched)
    return sizes
