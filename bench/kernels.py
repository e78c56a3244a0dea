#!/usr/bin/env python3
"""Where a step of one of the real workloads spends its time: by kernel on a GPU, by operator on a CPU.

BENCH_DEVICE=GPU selects the GPU and its sizes. It also counts what the host asks of CUDA in a step.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from suites import HERE, read_sizes
from timing import ON_GPU
from torch.profiler import DeviceType, ProfilerActivity, profile

#: A step is recorded once its inputs have stayed in place.
WARM_UP, STEPS, ROWS = 5, 3, 30
REQUESTS = ("Launch", "Synchronize", "Memcpy", "Malloc")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload")
    parser.add_argument("--eager", action="store_true")
    parser.add_argument("--sizes", type=Path, default=HERE / "real" / "sizes.json")
    args = parser.parse_args()
    if args.workload not in (known := read_sizes(args.sizes)):
        parser.error(f"no workload {args.workload}; there are {', '.join(known)}")
    from real.on_mindspore import WORKLOADS

    sizes = known[args.workload]
    step = WORKLOADS[sizes.pop("program", args.workload)](not args.eager, **sizes)
    for _ in range(WARM_UP):
        step().item()
    if ON_GPU:
        by_cuda_kernel(args.workload, step)
    else:
        by_operator(step)


def by_operator(step):
    """torch's profiler does not see the CPU's generated kernels. zoospore's prints its table by itself."""
    from zoospore import profiler

    with (
        tempfile.TemporaryDirectory() as folder,
        profiler.profile(on_trace_ready=profiler.tensorboard_trace_handler(folder)),
    ):
        for _ in range(STEPS):
            step().item()


def by_cuda_kernel(workload, step):
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        for _ in range(STEPS):
            step().item()

    micros, calls = Counter[str](), Counter[str]()
    for event in profiler.events():
        calls[event.name] += 1
        if event.device_type == DeviceType.CUDA:
            micros[event.name] += event.time_range.elapsed_us()
    total, count = micros.total(), sum(calls[name] for name in micros)
    print(f"{workload}: {total / STEPS / 1e3:.2f} ms a step, in {count / STEPS:.0f} kernels")
    for name in sorted(calls):
        if name.startswith("cu") and name not in micros and any(word in name for word in REQUESTS):
            print(f"{calls[name] / STEPS:8.0f} {name}")
    print(f"{'ms':>9}{'share':>7}{'calls':>7}  kernel")
    for name, spent in micros.most_common(ROWS):
        print(f"{spent / STEPS / 1e3:9.3f}{spent / total:7.1%}{calls[name] / STEPS:7.0f}  {name[:110]}")


if __name__ == "__main__":
    main()
