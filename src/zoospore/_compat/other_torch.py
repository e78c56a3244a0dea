"""Lets a program put a `torch` of its own in the place of PyTorch, which zoospore goes on using.

Such a program inserts a finder into `sys.meta_path`, and counts on `torch` not being loaded yet. Here
`sys.modules` keeps PyTorch, since its C++, its pickles and its late imports all look there. The program's
modules are kept apart, and its import statements and `importlib.import_module` give those. Until a finder
claims the name, imports run as they always do.
"""

import builtins
import importlib
import sys
import threading
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, resolve_name
from os.path import realpath
from types import ModuleType
from typing import TYPE_CHECKING, SupportsIndex

import torch

if TYPE_CHECKING:
    from _typeshed.importlib import MetaPathFinderProtocol

#: The packages that need PyTorch itself.
_OURS = ("zoospore", "torch", "torchgen", "functorch", "triton")
_modules: dict[str, ModuleType] = {}
_lock = threading.RLock()


def _is_torch(name: str) -> bool:
    return name.partition(".")[0] == "torch"


def _find(name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    finders = [each for each in sys.meta_path if each is not _GUARD and hasattr(each, "find_spec")]
    return next(filter(None, (finder.find_spec(name, path, None) for finder in finders)), None)


def _is_claimed() -> bool:
    """Whether a first `import torch` would now give something other than PyTorch, or be refused."""
    try:
        spec = _find("torch", None)
    except Exception as error:
        # The program has not asked, so a finder that is not ready yet must not stop it.
        return isinstance(error, ImportError)
    return spec is not None and realpath(spec.origin or "") != realpath(torch.__file__)


def _is_programs(importer: Mapping[str, object]) -> bool:
    name = str(importer.get("__name__"))
    is_ours = name.partition(".")[0] in _OURS and getattr(_modules.get(name), "__dict__", 0) is not importer
    return not is_ours and (bool(_modules) or _is_claimed())


def _load(name: str) -> ModuleType:
    """What Python's import does, with `_modules` for `sys.modules`."""
    above, _, last = name.rpartition(".")
    with _lock:
        parent = _load(above) if above else None
        if name not in _modules:
            if (spec := _find(name, getattr(parent, "__path__", []) if parent else None)) is None:
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            module = _modules[name] = module_from_spec(spec)
            try:
                if spec.loader:
                    spec.loader.exec_module(module)
            except BaseException:
                del _modules[name]
                raise
            if parent:
                setattr(parent, last, module)
        return _modules[name]


def _load_with(name: str, wanted: Sequence[str]) -> ModuleType:
    """For a name that is missing, a `from` statement would take PyTorch's module out of `sys.modules`."""
    module = _load(name)
    for each in getattr(module, "__all__", ()) if "*" in wanted else wanted:
        if not hasattr(module, each):
            setattr(module, each, _load(f"{name}.{each}"))
    return module


def _divert_imports() -> None:
    usual_statement, usual_function = builtins.__import__, importlib.import_module

    def statement(
        name: str,
        globals: Mapping[str, object] | None = None,
        locals: Mapping[str, object] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        # C code passes a list and `pickle` no globals. Both then take the module from `sys.modules`.
        if globals and not isinstance(fromlist, list):
            package = str(globals.get("__package__")) if level else ""
            if _is_torch(package or name) and _is_programs(globals):
                module = _load_with(resolve_name("." * level + name, package), fromlist or ())
                return module if fromlist else _load("torch")
        return usual_statement(name, globals, locals, fromlist or (), level)

    def import_module(name: str, package: str | None = None) -> ModuleType:
        full = resolve_name(name, package) if package else name
        is_diverted = _is_torch(full) and _is_programs(sys._getframe(1).f_globals)
        return _load(full) if is_diverted else usual_function(name, package)

    builtins.__import__, importlib.import_module = statement, import_module


def check_in_place() -> None:
    """Nothing tells of a write to `sys.modules`, so it can only be refused when a module is about to load."""
    if sys.modules.get("torch") is not torch:
        raise ImportError(
            "The program has replaced or removed sys.modules['torch'], but zoospore computes with PyTorch, "
            "which has to stay there. Offer another 'torch' through a finder in sys.meta_path instead."
        )


class _Guard:
    """Goes before the program's finder, which would answer for PyTorch's late imports too."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not _is_torch(name):
            return None
        check_in_place()
        if (spec := PathFinder.find_spec(name, path)) is None:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec


_GUARD = _Guard()


class _Finders(list["MetaPathFinderProtocol"]):
    """`sys.meta_path`. A finder that is appended comes after PyTorch is found, so only `insert` matters."""

    def insert(self, index: SupportsIndex, finder: "MetaPathFinderProtocol") -> None:
        super().insert(index, finder)
        if _GUARD in self:
            self.remove(_GUARD)
        elif _is_claimed():
            _divert_imports()
        else:
            return
        super().insert(0, _GUARD)


def allow() -> None:
    if not isinstance(sys.meta_path, _Finders):
        sys.meta_path = _Finders(sys.meta_path)
