#!/usr/bin/env python3
"""Runs the GPU's tests, its benchmark and a profile by kernel, and writes each result as it comes.

It uses this Python and the repository's source, and installs nothing. A step that fails or runs out of time
does not stop the others.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
WORKLOADS = list(json.loads((ROOT / "bench/real/sizes.json").read_text())["GPU"])
PARTS = ("tests", "bench", "profile")
SYSTEMS = "zoospore,zoospore-eager,torch-compile,torch-eager"
DESCRIBE = """
import torch
assert torch.cuda.is_available(), f"torch {torch.__version__} finds no GPU"
print(torch.cuda.get_device_properties(0), "with torch", torch.__version__)
"""


def steps(parts: list[str], workloads: list[str]) -> dict[str, list[str]]:
    """Python's arguments, by the name of the step."""
    found = {}
    if "tests" in parts:
        cores = len(os.sched_getaffinity(0))
        workers = ["-n", str(min(cores, 14))] if importlib.util.find_spec("xdist") else []
        found["tests"] = ["-m", "pytest", "-m", "gpu", "-v", "--tb=short", "-p", "no:benchmark", *workers]
    if "bench" in parts:
        found["bench"] = ["bench/compare.py", "--suite", "real", "--systems", SYSTEMS, *workloads]
    if "profile" in parts:
        found |= {f"profile-{name}": ["bench/kernels.py", name] for name in workloads}
    return found


def run(name: str, arguments: list[str], folder: Path, limit: float) -> bool:
    settings = {"BENCH_DEVICE": "GPU", "PYTHONUNBUFFERED": "1"}
    settings["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT / "src"), os.environ.get("PYTHONPATH")]))
    settings |= {"OMP_NUM_THREADS": "1"} if name == "tests" else {}
    start, path = time.monotonic(), folder / f"{name}.txt"
    with path.open("w") as log:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=ROOT,
            env=os.environ | settings,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            outcome = "failed" if process.wait(limit) else "ended"
        except subprocess.TimeoutExpired:
            outcome = "ran out of time"
        finally:
            # Its workers would go on using the GPU during the next step.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    line = f"{name} {outcome} after {time.monotonic() - start:.0f} s: {path}"
    print(line, flush=True)
    with (folder / "summary.txt").open("a") as summary:
        print(line, file=summary)
    return outcome == "ended"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--out", type=Path, default=ROOT / "build" / "gpu-check")
    parser.add_argument("--limit", type=float, default=900, help="seconds for each step")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    if not run("device", ["-c", DESCRIBE], args.out, args.limit):
        sys.exit((args.out / "device.txt").read_text().strip().rpartition("\n")[2])
    ended = [run(*step, args.out, args.limit) for step in steps(args.parts, args.workloads).items()]
    sys.exit(not all(ended))


if __name__ == "__main__":
    main()
