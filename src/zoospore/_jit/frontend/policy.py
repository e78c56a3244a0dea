"""Which code is rewritten, which is trusted to depend on its arguments alone, and which ends a trace.

Our own code is rewritten and guarded like the user's, unless it is marked as opaque: a function by
`staging.opaque`, a module or a whole package by `__opaque__ = True`.
"""

import argparse
import dataclasses
import datetime
import functools
import inspect
import operator
import pathlib
import re
import struct
import sys
import sysconfig
import types
import typing
from collections.abc import Callable
from enum import Enum
from fractions import Fraction
from types import BuiltinFunctionType, FunctionType, ModuleType

import numpy as np
import torch

from zoospore._core.dtypes import Type
from zoospore._jit.frontend.locations import CONTAINERS, UNBOUND, VIEWS

#: Values that are known by what they are equal to.
IMMUTABLE = (
    *(type(None), type(Ellipsis), type(NotImplemented), type(UNBOUND)),
    *(bool, int, float, complex, str, bytes, range, slice, Enum, Type, np.dtype),
    *(np.number, np.bool_, np.character, np.datetime64),
)
#: That of `Box[int]` for a generic class, and of `Optional[int]`.
_ALIAS = type(typing.SupportsAbs[int])
#: Classes that we did not write, whose instances never change.
_CONSTANT: tuple[type, ...] = (
    *IMMUTABLE,
    *(Fraction, re.Pattern, struct.Struct, pathlib.PurePath, datetime.date, datetime.timedelta),
    *(np.ufunc, np.finfo, np.iinfo, torch.finfo, torch.iinfo, torch.dtype, torch.device),
    *(types.CodeType, types.GenericAlias, types.UnionType, types.MemberDescriptorType),
    # The second is that of a named tuple's fields.
    *(_ALIAS, type(inspect.Arguments.args)),
)
#: Native classes that keep nothing beyond their items and attributes.
_TRANSPARENT = frozenset(
    [
        *CONTAINERS,
        *VIEWS,
        *(object, tuple, frozenset, types.SimpleNamespace, torch.Size, np.generic),
        *argparse.Namespace.__mro__,
        *(functools.partial, operator.attrgetter, operator.itemgetter, operator.methodcaller),
    ]
)
_STANDARD_FOLDER = sysconfig.get_path("stdlib")
_NUMERIC = ("numpy", "scipy", "ml_dtypes")
_PURE = frozenset(
    [
        "abc",
        "array",
        "bisect",
        "builtins",
        "cmath",
        "collections",
        "contextlib",
        "copy",
        "dataclasses",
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
    ]
).union(_NUMERIC)
_IMPURE_MODULES = ("numpy.random", "numpy.matlib", "scipy.stats", "scipy.io")
#: In the pure packages: what uses files, the console, the call stack or a setting of the process.
_IMPURE_NAMES = """
    __import__ _RedirectStream breakpoint chdir currentframe datetime64 dump eval exec filterwarnings
    fromfile genfromtxt get_printoptions geterr input load loadtxt memmap open print resetwarnings save
    savetxt savez savez_compressed set_printoptions seterr tofile
"""
_IMPURE = frozenset(_IMPURE_NAMES.split())
#: Standard modules whose classes are Python around the program's own methods, and functions of that kind.
_INLINED_MODULES = frozenset(["collections", "collections.abc", "contextlib", "functools"])
_INLINED = frozenset(
    function
    for name in ("replace", "asdict", "astuple", "_asdict_inner", "_astuple_inner", "_is_dataclass_instance")
    if (function := getattr(dataclasses, name, None))
).union([argparse.Namespace.__init__, _ALIAS.__call__])
_SEEDS = frozenset(["random_state", "rng", "seed"])
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def _package(module: str) -> str:
    return module.partition(".")[0].lstrip("_")


def _module(definition: FunctionType | type) -> str:
    # `functools.wraps` gives a function another's `__module__`.
    own = definition.__module__ if isinstance(definition, type) else definition.__globals__.get("__name__")
    return str(own)


def is_ours(definition: FunctionType | type) -> bool:
    return _package(_module(definition)) == "zoospore"


@functools.cache
def is_users_module(name: str) -> bool:
    """Anything but Python's, NumPy's, torch's and our own code; so installed model libraries too."""
    if _package(name) not in sys.stdlib_module_names:
        return _package(name) not in (*_NUMERIC, "torch", "zoospore")
    file = getattr(sys.modules.get(name), "__file__", None)
    return file is not None and not file.startswith(_STANDARD_FOLDER)


def is_users(definition: FunctionType | type) -> bool:
    return is_users_module(_module(definition))


def is_foreign(definition: FunctionType | type) -> bool:
    """Neither the user's nor ours."""
    return not (is_ours(definition) or is_users(definition))


@functools.cache
def _is_opaque_module(name: str) -> bool:
    marked = name in sys.modules and vars(sys.modules[name]).get("__opaque__", False)
    return bool(marked) or ("." in name and _is_opaque_module(name.rpartition(".")[0]))


def is_opaque(definition: FunctionType | type) -> bool:
    """Whether it is marked as reading no Python state but through the tracer."""
    by_module = is_ours(definition) and _is_opaque_module(_module(definition))
    return bool(vars(definition).get("_opaque", by_module))


def is_traced(function: object) -> bool:
    """Whether it is a function that is rewritten before a trace calls it."""
    if not isinstance(function, FunctionType):
        return False
    return not (is_foreign(function) or is_opaque(function))


def is_inlined(function: object) -> bool:
    """`is_traced`, or standard code that is rewritten too, so that what it calls back is."""
    if not isinstance(function, FunctionType):
        return False
    is_method = _module(function) in _INLINED_MODULES and "." in function.__code__.co_qualname
    return is_method or function in _INLINED or is_traced(function)


def is_written_by_dataclass(method: object) -> bool:
    return isinstance(method, FunctionType) and "__create_fn__" in method.__code__.co_qualname


def is_generated_init(kind: type) -> bool:
    """Whether `dataclass` wrote the `__init__` of this class, for these very fields."""
    home = next(base for base in kind.__mro__ if "__init__" in vars(base))
    method, fields = vars(home)["__init__"], vars(home).get("__dataclass_fields__")
    is_own = fields is not None and fields is member(kind, "__dataclass_fields__")
    return is_own and is_written_by_dataclass(method)


def is_generated_new(kind: type) -> bool:
    """Whether `namedtuple` wrote the `__new__` of this class."""
    return isinstance(kind.__new__, FunctionType) and _module(kind.__new__).startswith("namedtuple_")


def is_setting(name: str, value: object) -> bool:
    """Whether a global of our own code can change."""
    return not (name.isupper() or callable(value) or isinstance(value, ModuleType) or value is UNBOUND)


def member(kind: type, name: str) -> object:
    """What the class gives its instances under this name, with no descriptor applied."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), UNBOUND)


def is_native(kind: type) -> bool:
    """Whether the class is not written in Python."""
    in_python = kind.__flags__ & _HEAP_TYPE and not kind.__flags__ & _IMMUTABLE_TYPE
    return not in_python or isinstance(vars(kind).get("__new__"), BuiltinFunctionType)


def is_constant(value: object) -> bool:
    """Whether nothing about it can change. A subclass may have attributes that do."""
    return isinstance(value, _CONSTANT) and not is_users(type(value))


def hides_state(kind: type) -> bool:
    """Whether an instance may depend on more than its attributes and items."""
    if issubclass(kind, (*_CONSTANT, BaseException)):
        return False
    return any(
        is_native(base) or (is_foreign(base) and not _is_pure_module(base.__module__))
        for base in kind.__mro__
        if base not in _TRANSPARENT
    )


def has_foreign_methods(kind: type) -> bool:
    """Whether the class is, or inherits from, a standard one that works with its instances' attributes."""
    return issubclass(kind, types.SimpleNamespace) or any(
        isinstance(method, FunctionType) and name not in ("__class_getitem__", "__init_subclass__")
        for base in kind.__mro__
        if is_foreign(base)
        for name, method in vars(base).items()
    )


def _is_pure_module(name: str) -> bool:
    return _package(name) in _PURE and not name.startswith(_IMPURE_MODULES)


def _home(function: Callable[..., object]) -> str:
    owner = getattr(function, "__self__", None) if not isinstance(function, type) else None
    if owner is not None and not isinstance(owner, ModuleType):
        # A method inherited from a built-in class is that class's, whoever subclassed it.
        kinds = (owner if isinstance(owner, type) else type(owner)).__mro__
        homes = [kind for kind in kinds if function.__name__ in vars(kind)]
        # `super()` gets at one that the subclass overrides.
        natives = [*filter(is_native, homes)] if isinstance(function, BuiltinFunctionType) else []
        return [*natives, *homes, kinds[0]][0].__module__
    home = (
        getattr(function, "__module__", None) or getattr(function, "__objclass__", type(function)).__module__
    )
    return str(home)


def is_impure(function: Callable[..., object]) -> bool:
    """For a callable that is not rewritten: whether it may depend on, or do, more than its arguments say."""
    if isinstance(function, type) and issubclass(function, _CONSTANT):
        return False
    inner = getattr(function, "__func__", function)
    if not isinstance(inner, FunctionType | type):
        inner = member(type(function), "__call__")
    if isinstance(inner, FunctionType | type) and not is_foreign(inner):
        return False
    if isinstance(inner, FunctionType) and not _SEEDS.isdisjoint(inner.__code__.co_varnames):
        return True
    named = getattr(function, "__name__", "") in _IMPURE or function is inspect.stack
    return named or not _is_pure_module(_home(function))


def describe(function: Callable[..., object]) -> str:
    return f"{_home(function).lstrip('_')}.{getattr(function, '__name__', type(function).__name__)}"
