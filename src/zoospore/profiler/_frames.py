"""Which Python calls are worth a span, and what they are called."""

from collections.abc import Callable
from functools import cache
from types import FrameType
from typing import NamedTuple

from zoospore import mint, nn, ops
from zoospore._core.notices import is_user_frame
from zoospore._eager.tensor.tensor import Tensor


class Kind(NamedTuple):
    """`is_leaf`: the calls inside it are not looked at."""

    category: str
    name: Callable[[FrameType], str]
    is_leaf: bool = True


def _function(frame: FrameType) -> str:
    return frame.f_code.co_name


def _own_name(frame: FrameType) -> str:
    return str(frame.f_locals["self"].name)


def _cell(frame: FrameType) -> str:
    cell = frame.f_locals["self"]
    return f"{cell._name_prefix}{type(cell).__name__}"


BACKWARD = Kind("gradient", lambda _: "backward pass")
_PYTHON = Kind("python", lambda frame: frame.f_code.co_qualname, is_leaf=False)
_KNOWN = {
    ("_cell.cell", "__call__"): Kind("cell", _cell, is_leaf=False),
    ("_jit.jit", "__call__"): Kind("graph", _own_name, is_leaf=False),
    ("_jit.frontend.tracer", "trace_call"): Kind("compilation", lambda _: "trace"),
    ("_jit.regions.control", "pullback_of"): Kind("compilation", lambda _: "differentiate"),
    ("_graph.runtime.program", "_prepare"): Kind("compilation", lambda _: "compile"),
    ("_graph.runtime.program", "_timed"): Kind("compilation", lambda _: "prepare for profiling"),
    ("_core.torch_private", "run_backward"): BACKWARD,
}
_OPERATORS = (
    "_eager.operators.",
    "ops._spellings.",
    "mint._spellings.",
    "_eager.tensor.families.",
    "numpy.",
    "scipy.",
)
_COLLECTIVES = ("collectives", "messages", "comm_func")


@cache
def _of_library(module: str, function: str) -> Kind | None:
    category = "collective" if module.endswith(_COLLECTIVES) else "operator"
    if module.startswith("ops._classes.") and function == "__call__":
        return Kind(category, _own_name)
    if function[0].isalpha() and (module.startswith(_OPERATORS) or category == "collective"):
        return Kind(category, _function)
    if module.startswith("dataset.") and function == "__next__":
        return Kind("data", lambda _: "next batch")
    return _KNOWN.get((module, function))


@cache
def is_public(name: str) -> bool:
    return any(hasattr(owner, name) for owner in (ops, mint, mint.nn.functional, nn, mint.nn, Tensor))


@cache
def public_name(operator: str, cell: str) -> str:
    """A kernel function that MindSpore has no name for is called after the layer that uses it."""
    stem, layer = operator.removesuffix(" gradient"), cell.rpartition(".")[2]
    return operator.replace(stem, layer) if is_public(layer) and not is_public(stem) else operator


def kind_of(frame: FrameType, with_stack: bool) -> Kind | None:
    module = frame.f_globals.get("__name__") or ""
    if module.startswith("zoospore."):
        return _of_library(module.removeprefix("zoospore."), frame.f_code.co_name)
    return _PYTHON if with_stack and is_user_frame(frame) else None
