"""The sets of workloads: their sizes, and the systems that run each."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from timing import ON_GPU

HERE = Path(__file__).resolve().parent
MINDSPORE = os.environ.get("MINDSPORE_PYTHON", "")
Sizes = dict[str, object]


class System(NamedTuple):
    python: str
    module: str
    mode: str
    #: What its program takes besides the sizes.
    options: tuple[tuple[str, object], ...] = ()


def read_sizes(path: Path) -> dict[str, Sizes]:
    """By workload. The file may have one such table for "CPU" and one for "GPU"."""
    tables = json.loads(path.read_text())
    return tables.get("GPU" if ON_GPU else "CPU", tables)


@dataclass(frozen=True)
class Suite:
    sizes: dict[str, Sizes]
    systems: dict[str, System]
    #: For a system that has no program for some workloads, those that it has.
    only: dict[str, tuple[str, ...]]
    #: The workloads in the geometric mean.
    in_mean: tuple[str, ...]
    #: The systems that have to give one value, and its relative tolerance.
    agreeing: tuple[str, ...]
    tolerance: float
    rounds: int
    #: Whether it runs when no suite is named.
    is_default: bool = True


def _both_modes(graph: str, eager: str, python: str, module: str) -> dict[str, System]:
    return {graph: System(python, module, "graph"), eager: System(python, module, "eager")} if python else {}


def _ours_and_torch(package: str) -> dict[str, System]:
    ours = _both_modes("zoospore", "zoospore-eager", sys.executable, f"{package}on_mindspore")
    ours["zoospore-symbolic"] = ours["zoospore"]._replace(mode="symbolic")
    return ours | _both_modes("torch-compile", "torch-eager", sys.executable, f"{package}on_torch")


_OURS = ("zoospore", "zoospore-symbolic", "zoospore-eager")
_WITH_JAX = ("mlp", "lenet", "resnet", "gpt", "pinn", "fusion", "loop", "tiny")
SUITES = {
    "real": Suite(
        read_sizes(HERE / "real" / "sizes.json"),
        _ours_and_torch("real.")
        | {"onnxruntime": System(sys.executable, "real.on_torch", "eager", (("onnx", True),))},
        only={"onnxruntime": () if ON_GPU else ("lengths",)},
        in_mean=("llama", "llama-bf16", "decode", "resnet50", "bert"),
        agreeing=(*_OURS, "torch-compile", "torch-eager", "onnxruntime"),
        # Dropout draws differ, and so may the precision.
        tolerance=0.05,
        rounds=1,
    ),
    "small": Suite(
        read_sizes(HERE / "sizes.json"),
        _ours_and_torch("")
        | _both_modes("mindspore", "mindspore-eager", MINDSPORE, "on_mindspore")
        | {"jax": System(os.environ.get("JAX_PYTHON", sys.executable), "on_jax", "graph")},
        only={"jax": _WITH_JAX},
        in_mean=_WITH_JAX,
        agreeing=(*_OURS, "mindspore", "mindspore-eager"),
        tolerance=2e-3,
        rounds=3,
    ),
    "libraries": Suite(
        read_sizes(HERE / "libraries" / "sizes.json"),
        _both_modes("zoospore", "zoospore-eager", sys.executable, "libraries.on_mindspore")
        | _both_modes("torch-compile", "torch-eager", sys.executable, "libraries.on_torch")
        | ({"mindspore": System(MINDSPORE, "libraries.on_mindspore", "graph")} if MINDSPORE else {}),
        # MindYOLO's loss is written for graph mode alone.
        only=dict.fromkeys(("zoospore-eager", "torch-compile", "torch-eager"), ("hf_llama", "dit"))
        | {"mindspore": ("yolov8n",)},
        in_mean=(),
        agreeing=("zoospore", "zoospore-eager", "torch-compile", "torch-eager", "mindspore"),
        tolerance=0.05,
        rounds=1,
        is_default=False,
    ),
}
