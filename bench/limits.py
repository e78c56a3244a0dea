#!/usr/bin/env python3
"""How near zoospore's compiled steps come to this machine's limits, and how they scale. Run it on an idle
machine.
"""

import json
import resource
import statistics
import time
from pathlib import Path

import torch
from on_mindspore import WORKLOADS, ms, normal

from zoospore._compiler.flops import count_flops

SIZES = json.loads(Path(__file__).with_name("sizes.json").read_text())
#: The size that is multiplied by ten, for the workloads that train.
BATCHES = {"mlp": "batch", "lenet": "batch", "resnet": "batch", "gpt": "batch", "pinn": "points"}


def seconds(step):
    step()
    times, deadline = [], time.perf_counter() + 1
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def product_rate():
    """The best of the library's and our own, on square matrices."""
    rates = []
    for side in (384, 768, 1536):
        ours, x, y = ms.jit(ms.ops.matmul), normal(side, side), normal(side, side)
        for product, operands in ((ours, (x, y)), (torch.mm, (torch.from_dlpack(x), torch.from_dlpack(y)))):
            rates.append(2 * side**3 / seconds(lambda f=product, pair=operands: f(*pair)))
    return max(rates)


def planned_mb(step):
    return int(ms.explain(step.func, *step.args).split("Planned memory: ")[1].split()[0]) / 2**20


def main():
    rate = product_rate()
    print(f"matrix products: {rate / 1e9:.0f} GFLOP/s")
    x, y, total = (torch.randn(*SIZES["fusion"].values()) for _ in range(3))
    stream = seconds(lambda: torch.add(x, y, out=total))
    print(f"adding two tensors of fusion's size: {3 * x.nbytes / stream / 1e9:.0f} GB/s")
    for name, sizes in SIZES.items():
        step = WORKLOADS[name](True, **sizes)
        taken, flops = seconds(step), count_flops(step.func, step.args)
        line = f"{name:10}{taken * 1e3:9.3f} ms"
        if flops or name == "fusion":
            line += (
                f"{(flops / rate or stream) / taken:6.0%} of the {'product rate' if flops else 'bandwidth'}"
            )
        if name in BATCHES:
            larger = WORKLOADS[name](True, **sizes | {BATCHES[name]: 10 * sizes[BATCHES[name]]})
            line += f"; ten times the batch: time x{seconds(larger) / taken:.1f}"
            line += f", temporaries x{planned_mb(larger) / planned_mb(step):.1f}"
        if taken < 0.005:
            before = resident_mb()
            for _ in range(3000):
                step()
            line += f"; 3,000 more steps: {resident_mb() - before:+.1f} MB"
        print(line, flush=True)


if __name__ == "__main__":
    main()
