#!/usr/bin/env python3
"""Llamas that are split among CPU ranks on loopback. Run it with the Python that has zoospore.

step:   a fully sharded step on two ranks, beside PyTorch's FSDP2
memory: 3 GB of weights and Adam state in one process and on four ranks, and what a dry run predicts
plan:   the dry run of 70 billion parameters on 512 ranks
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time

from suites import HERE

_SMALL = {"width": 512, "heads": 8, "kv_heads": 2, "hidden": 1408, "layers": 8, "vocab": 8000}
_LARGE = {"width": 1024, "heads": 16, "kv_heads": 4, "hidden": 2816, "layers": 18, "vocab": 32000}
_HUGE = {"width": 8192, "heads": 64, "kv_heads": 8, "hidden": 28672, "layers": 80, "vocab": 128256}


def launched(system: str, ranks: int, options: dict[str, object], *flags: str) -> str:
    """What the job prints."""
    path = os.pathsep.join([str(HERE), *filter(None, [os.environ.get("PYTHONPATH")])])
    command = [sys.executable, "-m", "zoospore", "run", "--ranks", str(ranks), *flags]
    with tempfile.TemporaryDirectory() as folder:
        return subprocess.run(
            [*command, "-m", f"real.ranks_on_{system}", json.dumps(options)],
            stdout=subprocess.PIPE,
            text=True,
            cwd=folder,
            env=os.environ | {"PYTHONPATH": path},
            check=True,
        ).stdout


def worst(printed: str) -> dict[str, float]:
    """Of each figure, the largest over the ranks."""
    ranks = [json.loads(line) for line in printed.splitlines() if line.startswith("{")]
    return {name: max(figures[name] for figures in ranks) for name in ranks[0]}


def step() -> None:
    options = _SMALL | {"batch": 1, "tokens": 512, "dtype": "float32", "steps": 12}
    systems = {
        "zoospore": worst(launched("mindspore", 2, options)),
        "FSDP2": worst(launched("torch", 2, options)),
        "FSDP2, compiled": worst(launched("torch", 2, options | {"compiles": True})),
    }
    print(f"{'sharded step':18}{'step ms':>10}{'first call s':>14}{'peak MB':>9}{'value':>10}{'ratio':>7}")
    for name, f in systems.items():
        ratio = f["step_ms"] / systems["zoospore"]["step_ms"]
        print(
            f"{name:18}{f['step_ms']:10.1f}{f['first_s']:14.2f}{f['peak_mb']:9.0f}{f['value']:10.3f}{ratio:7.2f}"
        )


def memory() -> None:
    options = _LARGE | {"batch": 1, "tokens": 64, "dtype": "float32", "steps": 3, "saves": True}
    alone = worst(launched("mindspore", 1, options | {"batch": 4}))
    shared = worst(launched("mindspore", 4, options))
    plan = launched("mindspore", 4, options | {"steps": 0}, "--dry-run", "0")
    tensors, process = re.findall(r"(?:Predicted memory:|beside) ([\d,]+) MB", plan)
    predicted = sum(float(size.replace(",", "")) for size in (tensors, process))
    print(f"one process: {alone['peak_mb']:.0f} MB, and {alone['save_s']:.1f} s for a checkpoint")
    print(f"each of four ranks: {shared['peak_mb']:.0f} MB, and {shared['save_s']:.1f} s")
    print(f"a rank over one process: {shared['peak_mb'] / alone['peak_mb']:.2f}")
    print(f"predicted over measured: {predicted / shared['peak_mb']:.2f}")


def plan() -> None:
    options = _HUGE | {"tokens": 4096, "dtype": "bfloat16", "steps": 0}
    for split in (
        {"batch": 16, "level": 1, "stages": 8, "columns": 8, "micro": 16},
        {"batch": 1, "columns": 8},
    ):
        start = time.perf_counter()
        printed = launched("mindspore", 512, options | split, "--dry-run", "70")
        print(*(line for line in printed.splitlines() if line.startswith("# P")), sep="\n")
        print(f"planned in {time.perf_counter() - start:.0f} s and {worst(printed)['peak_mb']:.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (step, memory, plan)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="default: all")
    names = parser.parse_args().parts or parts
    if unknown := set(names) - set(parts):
        parser.error(f"there is no part {', '.join(sorted(unknown))}")
    sys.stdout.reconfigure(line_buffering=True)
    for name in names:
        parts[name]()


if __name__ == "__main__":
    main()
