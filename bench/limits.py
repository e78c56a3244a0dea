#!/usr/bin/env python3
"""How near zoospore's compiled steps come to this machine's limits, and how they scale. Run it on an idle
machine.
"""

import json
import resource
import statistics
import time
from functools import partial
from pathlib import Path

import torch
from on_mindspore import WORKLOADS, ms, normal

from zoospore._jit.flops import count_flops

SIZES = json.loads(Path(__file__).with_name("sizes.json").read_text())
#: The size that is multiplied by ten, for the workloads that train.
BATCHES = {"mlp": "batch", "lenet": "batch", "resnet": "batch", "gpt": "batch", "pinn": "points"}


def seconds(step, duration=1):
    step()
    times, deadline = [], time.perf_counter() + duration
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def ratio(first, second):
    """The time of one over that of the other. They take turns, since the machine's speed drifts."""
    return statistics.median(seconds(first, 0.1) / seconds(second, 0.1) for _ in range(15))


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def best_product():
    """The fastest of the library's and our own on square matrices, with its operations."""
    products = []
    for side in (384, 768, 1536):
        x, y = normal(side, side), normal(side, side)
        products.append((partial(ms.jit(ms.ops.matmul), x, y), 2 * side**3))
        products.append((partial(torch.mm, torch.from_dlpack(x), torch.from_dlpack(y)), 2 * side**3))
    return min(products, key=lambda each: ratio(each[0], products[0][0]) / each[1])


def planned_mb(step):
    return int(ms.explain(step.func, *step.args).split("Planned memory: ")[1].split()[0]) / 2**20


def main():
    product, operations = best_product()
    print(f"matrix products: {operations / seconds(product) / 1e9:.0f} GFLOP/s")
    x, y, total = (torch.randn(*SIZES["fusion"].values()) for _ in range(3))
    stream = partial(torch.add, x, y, out=total)
    print(f"adding two tensors of fusion's size: {3 * x.nbytes / seconds(stream) / 1e9:.0f} GB/s")
    for name, sizes in SIZES.items():
        step = WORKLOADS[name](True, **sizes)
        taken = seconds(step)
        line = f"{name:10}{taken * 1e3:9.3f} ms"
        if taken < 0.005:
            before = resident_mb()
            for _ in range(3000):
                step()
            line += f"; 3,000 more steps: {resident_mb() - before:+.1f} MB"
        if flops := count_flops(step.func, step.args):
            line += f"; {flops / operations * ratio(product, step):.0%} of the product rate"
        elif name == "fusion":
            line += f"; {ratio(stream, step):.0%} of the bandwidth"
        if name in BATCHES:
            larger = WORKLOADS[name](True, **sizes | {BATCHES[name]: 10 * sizes[BATCHES[name]]})
            line += f"; ten times the batch: time x{ratio(larger, step):.1f}"
            line += f", temporaries x{planned_mb(larger) / planned_mb(step):.1f}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
