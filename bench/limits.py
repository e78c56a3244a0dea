#!/usr/bin/env python3
"""How near zoospore's compiled steps come to this machine's limits, and how they scale. Run it on an idle
machine.
"""

import argparse
import os
import resource
import statistics
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import breaks
import on_mindspore as small
import torch
from on_mindspore import ms, normal
from real import on_mindspore as real
from suites import SUITES

from zoospore._jit.flops import count_flops

#: The size that is multiplied by ten, for the small workloads that train.
BATCHES = {"mlp": "batch", "lenet": "batch", "resnet": "batch", "gpt": "batch", "pinn": "points"}


class Work(NamedTuple):
    """A call, and its number of operations or bytes."""

    step: Callable[[], object]
    amount: int


def seconds(step, duration=0.1):
    times, deadline = [], time.perf_counter() + duration
    while not times or time.perf_counter() < deadline:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def ratio(first, second):
    """The time of one over that of the other. They take turns, since the machine's speed drifts."""
    return statistics.median(seconds(first) / seconds(second) for _ in range(5))


def fraction(work, limit):
    return work.amount / limit.amount * ratio(limit.step, work.step)


def warm(step):
    step()
    return step


def fastest(title, unit, candidates):
    rates = [work.amount / min(seconds(warm(work.step)) for _ in range(3)) for work in candidates]
    print(f"{title}: {max(rates) / 1e9:.0f} {unit}")
    return candidates[rates.index(max(rates))]


def best_product(dtype):
    """The fastest of the library's and our own on square matrices."""
    products = []
    for side in (384, 768, 1536):
        x, y = (normal(side, side).astype(real.DTYPES[dtype]) for _ in range(2))
        products.append(Work(partial(ms.jit(ms.ops.matmul), x, y), 2 * side**3))
        products.append(Work(partial(torch.mm, torch.from_dlpack(x), torch.from_dlpack(y)), 2 * side**3))
    return fastest(f"{dtype} matrix products", "GFLOP/s", products)


def best_read(size):
    """The fastest way, the library's or our own, to read so many bytes. Larger caches hold more of them."""
    matrix, vector = ms.ops.ones((size // 4096, 1024)), ms.ops.ones((1024, 1))
    plain = torch.from_dlpack(matrix)
    reads = (
        plain.sum,
        partial(torch.mv, plain, torch.ones(1024)),
        partial(ms.jit(ms.ops.sum), matrix),
        partial(ms.jit(ms.ops.matmul), matrix, vector),
    )
    return fastest(f"reading {size / 2**20:.0f} MB", "GB/s", [Work(read, matrix.nbytes) for read in reads])


def weight_bytes(width, heads, kv_heads, hidden, layers, vocab, dtype, **_):
    """What a Llama has to read for one token: its matrices, but for the embedding table."""
    layer = width * (2 * width + 2 * kv_heads * width // heads + 3 * hidden)
    return (layers * layer + vocab * width) * getattr(torch, dtype).itemsize


def real_models(products):
    if torch.cpu._is_avx512_bf16_supported():
        products = products | {"bfloat16": best_product("bfloat16")}
    for name in SUITES["real"].in_mean:
        sizes = dict(SUITES["real"].sizes[name])
        step = warm(real.WORKLOADS[sizes.pop("program", name)](True, **sizes))
        if name == "decode":
            read = best_read(weight_bytes(**sizes))
            reached = f"{fraction(Work(step, read.amount * sizes['new_tokens']), read):.0%} of the bandwidth"
        else:
            dtype = sizes["dtype"] if sizes["dtype"] in products else "float32"
            work = Work(step, count_flops(step.func, step.args))
            reached = f"{fraction(work, products[dtype]):.0%} of the {dtype} product rate"
        print(f"{name:12}{seconds(step) * 1e3:9.3f} ms; {reached}", flush=True)


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def planned_mb(step):
    return int(ms.explain(step.func, *step.args).split("Planned memory: ")[1].split()[0]) / 2**20


def small_models(products):
    x, y, total = (torch.randn(*SUITES["small"].sizes["fusion"].values()) for _ in range(3))
    addition = Work(partial(torch.add, x, y, out=total), 3 * x.nbytes)
    stream = fastest("adding two tensors of fusion's size", "GB/s", [addition])
    for name, sizes in SUITES["small"].sizes.items():
        step = warm(small.WORKLOADS[name](True, **sizes))
        taken = seconds(step, 0.5)
        line = f"{name:12}{taken * 1e3:9.3f} ms"
        if taken < 0.002:
            before = resident_mb()
            for _ in range(3000):
                step()
            line += f"; 3,000 more steps: {resident_mb() - before:+.1f} MB"
        if flops := count_flops(step.func, step.args):
            line += f"; {fraction(Work(step, flops), products['float32']):.0%} of the product rate"
        elif name == "fusion":
            line += f"; {ratio(stream.step, step):.0%} of the bandwidth"
        if name in BATCHES:
            larger = warm(small.WORKLOADS[name](True, **sizes | {BATCHES[name]: 10 * sizes[BATCHES[name]]}))
            line += f"; ten times the batch: time x{ratio(larger, step):.1f}"
            line += f", temporaries x{planned_mb(larger) / planned_mb(step):.1f}"
        print(line, flush=True)


def broken_steps(_):
    print(f"{'time over that of the step without a break':48}{''.join(f'{at:>8}' for at in breaks.PLACES)}")
    os.environ.pop("ZOOSPORE_STRICT", None)
    warnings.simplefilter("ignore", ms.FallbackWarning)
    for name in breaks.MODELS:
        whole = warm(warm(breaks.step(name, sizes := SUITES["small"].sizes[name])))
        for kind in (breaks.read, breaks.draw):
            # The first calls show which values differ each time.
            steps = (warm(warm(warm(breaks.step(name, sizes, kind, place)))) for place in breaks.PLACES)
            ratios = "".join(f"{ratio(step, whole):8.2f}" for step in steps)
            print(f"{name:12}{seconds(whole) * 1e3:9.3f} ms; {kind.__name__:22}{ratios}", flush=True)


def main():
    reports = {"real": real_models, "small": small_models, "breaks": broken_steps}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=reports)
    suite = parser.parse_args().suite
    products = {"float32": best_product("float32")}
    for name in [suite] if suite else reports:
        reports[name](products)


if __name__ == "__main__":
    main()
