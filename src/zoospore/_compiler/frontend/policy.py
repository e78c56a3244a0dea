"""Which code is rewritten, which is trusted to depend on its arguments alone, and which ends a trace."""

import inspect
import sys
import sysconfig
from functools import cached_property
from types import FunctionType, ModuleType
from typing import Any

_STANDARD_FILES = (sysconfig.get_path("stdlib"), "<frozen")
_NUMERIC = ("numpy", "scipy", "ml_dtypes")
#: The parts of this package that read the state of Cells and Primitives.
_TRACED = (
    "zoospore.nn.",
    "zoospore.amp._scalers",
    "zoospore.boost.",
    "zoospore._cell.",
    "zoospore.ops._",
    "zoospore.mint.nn._",
    "zoospore.mint.optim.",
    "zoospore.experimental.",
    "zoospore.parallel.auto_parallel",
)
_PURE = frozenset(
    [
        "abc",
        "bisect",
        "builtins",
        "cmath",
        "collections",
        "contextlib",
        "copy",
        "dataclasses",
        "decimal",
        "enum",
        "fractions",
        "functools",
        "heapq",
        "inspect",
        "itertools",
        "json",
        "math",
        "numbers",
        "operator",
        "re",
        "statistics",
        "string",
        "struct",
        "textwrap",
        "types",
        "typing",
        "warnings",
        "zoospore",
    ]
).union(_NUMERIC)
_IMPURE_MODULES = ("numpy.random", "scipy.stats", "scipy.io")
_IMPURE_NAMES = frozenset(
    [
        "breakpoint",
        "eval",
        "exec",
        "fromfile",
        "genfromtxt",
        "input",
        "load",
        "loadtxt",
        "memmap",
        "open",
        "save",
        "savetxt",
        "savez",
        "savez_compressed",
        "tofile",
        "dump",
    ]
)


def _package(module: str) -> str:
    return module.partition(".")[0].lstrip("_")


def _module(function: FunctionType) -> str:
    return str(function.__globals__.get("__name__"))


def is_users(function: FunctionType) -> bool:
    """Anything but Python's, NumPy's, torch's and our own code; so installed model libraries too."""
    file, package = function.__code__.co_filename, _package(_module(function))
    standard = package in sys.stdlib_module_names and file.startswith(_STANDARD_FILES)
    return not standard and package not in (*_NUMERIC, "torch", "zoospore")


def is_traced(function: FunctionType) -> bool:
    """Whether the function is rewritten before a trace calls it."""
    module = _module(function)
    ours = module.startswith(_TRACED) and "._spellings." not in module and function.__name__ != "__init__"
    return ours or is_users(function)


def _home(function: Any) -> str:
    owner = getattr(function, "__self__", None) if not isinstance(function, type) else None
    if owner is not None and not isinstance(owner, ModuleType):
        # A method inherited from a built-in class is that class's, whoever subclassed it.
        kinds = (owner if isinstance(owner, type) else type(owner)).__mro__
        return next((kind for kind in kinds if function.__name__ in vars(kind)), kinds[0]).__module__
    home = (
        getattr(function, "__module__", None) or getattr(function, "__objclass__", type(function)).__module__
    )
    return str(home)


def is_impure(function: Any) -> bool:
    """For a callable that is not rewritten: whether it may depend on, or do, more than its arguments say."""
    inner = getattr(function, "__func__", function)
    if not isinstance(inner, FunctionType | type):
        inner = inspect.getattr_static(type(function), "__call__", None)
    if isinstance(inner, FunctionType) and (is_users(inner) or _package(_module(inner)) == "zoospore"):
        return False
    home = _home(function)
    if _package(home) not in _PURE or home.startswith(_IMPURE_MODULES):
        return True
    return getattr(function, "__name__", "") in _IMPURE_NAMES


def describe(function: Any) -> str:
    return f"{_home(function).lstrip('_')}.{getattr(function, '__name__', type(function).__name__)}"


def has_state(thing: Any) -> bool:
    """Whether the attributes of `thing` need guards."""
    if isinstance(thing, ModuleType):
        return _package(thing.__name__) not in _PURE
    kind = thing if isinstance(thing, type) else type(thing)
    return kind.__module__ not in ("builtins", "numpy") or kind is FunctionType


def is_stored(thing: Any, name: str) -> bool:
    """Whether the attribute exists and can be read without running a property."""
    found = inspect.getattr_static(thing, name, property)
    return found is not property and not isinstance(found, property | cached_property)
