"""Makes the modules that `paths` and `modules` list. Each finds a name when it is first asked for it."""

import functools
import importlib
import pkgutil
import sys
from collections.abc import Iterator, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from zoospore._compat import other_torch
from zoospore._compat.modules import SUBMODULES
from zoospore._compat.paths import EVERYWHERE, NAMES, PATHS
from zoospore._core.torch_private import without_dispatch_modes

#: The package whose names a module of `SUBMODULES` offers.
_PACKAGES = {f"{package}.{name}": package for package, names in SUBMODULES.items() for name in names.split()}
#: The functions of `generated` that give a package the names which follow from a rule.
_BY_RULE = {"ops.auto_generate": "names", "ops.function": "extended_functions"}
#: The module whose `import *` gives every Primitive, since MindSpore defines nearly all of them there.
_WITH_ALL = "ops.auto_generate.gen_ops_prim"


def _tree() -> dict[str, set[str]]:
    """The names of the modules directly below each path. The top level's path is empty."""
    below: dict[str, set[str]] = {}
    for path in (*PATHS, *_PACKAGES, *(name.rpartition(".")[0] for name in NAMES)):
        below.setdefault(path, set())
        while path:
            path, _, name = path.rpartition(".")
            below.setdefault(path, set()).add(name)
    return below


_BELOW = _tree()
_OPERATOR_PATHS = ["ops.auto_generate", *(path for path in _BELOW if path.startswith("ops."))]


def _full(path: str) -> str:
    return f"zoospore.{path}".rstrip(".")


def _join(path: str, name: str) -> str:
    return f"{path}.{name}".lstrip(".")


@functools.cache
def _by_rule(path: str) -> dict[str, object]:
    return pkgutil.resolve_name(f"zoospore._compat.generated:{_BY_RULE[path]}")() if path in _BY_RULE else {}


def _sources(path: str) -> list[ModuleType]:
    """The modules whose public names a path offers, of which a later one overrides."""
    listed = PATHS[path].split(" ") if path in PATHS else []
    return [importlib.import_module(_full(each)) for each in [*filter(None, [_PACKAGES.get(path)]), *listed]]


@functools.cache
def _public(path: str) -> list[str]:
    return [
        *dict.fromkeys([*(name for source in _sources(path) for name in source.__all__), *_by_rule(path)])
    ]


def _own(path: str, name: str) -> Iterator[object]:
    """What the tables put at this very place."""
    for home in (path, _PACKAGES.get(path, path)):
        if (row := _join(home, name)) in NAMES:
            yield pkgutil.resolve_name(_full(NAMES[row]))
    yield from (getattr(source, name) for source in reversed(_sources(path)) if name in source.__all__)
    # A function hides the module of its name, as in MindSpore.
    if name in _BELOW[path]:
        yield importlib.import_module(_full(_join(path, name)))
    if name in _by_rule(path):
        yield _by_rule(path)[name]


@functools.cache
def _operator_classes() -> dict[str, type]:
    """The classes that any module below `ops` offers."""
    rows = [row.rpartition(".")[::2] for row in NAMES if row.startswith("ops.")]
    places = {name: path for path in _OPERATOR_PATHS for name in _public(path)} | {n: p for p, n in rows}
    found = {name: next(_own(path, name)) for name, path in places.items() if name[0].isupper()}
    return {name: kind for name, kind in found.items() if isinstance(kind, type)}


@functools.cache
def _primitives() -> dict[str, type]:
    """The same, by their names in lower case."""
    return {name.lower(): kind for name, kind in _operator_classes().items()}


def _classes(path: str, name: str) -> Iterator[object]:
    """One of a package above. `nn` also defines the layers of `mint.nn`, some with a suffix."""
    parent, top, layers = (sys.modules[_full(each)] for each in (path.rpartition(".")[0], "", "mint.nn"))
    if hasattr(parent, name):
        yield getattr(parent, name)
    if name in top.__all__:
        yield getattr(top, name)
    if path.startswith("nn.") and name.removesuffix("Ext") in layers.__all__:
        yield getattr(layers, name.removesuffix("Ext"))


def _operators(path: str, name: str) -> Iterator[object]:
    """Those of any module below `ops`. `FooBar` comes with `foo_bar_op`, `foo_bar_` and `foo_bar`."""
    for other in _OPERATOR_PATHS:
        yield from _own(other, name)
    stem = name.removesuffix("_op").removesuffix("_")
    is_derived = name.islower() and (stem != name or path.startswith("ops.auto_generate"))
    if is_derived and (kind := _primitives().get(stem.replace("_", ""))):
        yield from importlib.import_module("zoospore._compat.generated").forms(kind, stem != name)


def _imported(path: str, name: str) -> Iterator[object]:
    """What MindSpore's module has because it imports it, and programs take from there."""
    if name in EVERYWHERE:
        yield pkgutil.resolve_name(_full(EVERYWHERE[name]))
    if path.startswith("ops."):
        yield from _operators(path, name)
    if name[:1].isupper():
        yield from _classes(path, name)


def _equip(module: ModuleType, has_file: bool) -> None:
    """Gives a module its rows of the tables, and makes the modules below it that have no file."""
    path, namespace = module.__name__.partition(".")[2], vars(module)
    fallback = namespace.get("__getattr__")

    def candidates(name: str) -> Iterator[object]:
        if name == "__all__" and (path in PATHS or path in _PACKAGES):
            yield [*dict.fromkeys([*_public(path), *(_operator_classes() if path == _WITH_ALL else ())])]
        elif has_file and name in _BELOW[path]:
            yield importlib.import_module(_full(_join(path, name)))
        # An import of a private submodule asks here first, and must not load the rows' modules.
        elif not name.startswith("_" if has_file else "__") or _join(path, name) in NAMES:
            yield from _own(path, name)
            if not has_file:
                yield from _imported(path, name)
        if fallback:
            yield fallback(name)

    def get(name: str) -> object:
        # The first use may be in a trace, which must not record what a module computes as it loads.
        with without_dispatch_modes():
            for value in candidates(name):
                return namespace.setdefault(name, value)
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}", name=name, obj=module)

    namespace["__getattr__"] = get
    namespace.setdefault("__dir__", lambda: [*{*namespace, *getattr(module, "__all__", ()), *_BELOW[path]}])
    if _BELOW[path]:
        namespace.setdefault("__path__", [])
    for name in _BELOW[path]:
        full = f"{module.__name__}.{name}"
        if full in sys.modules:
            continue
        if not (has_file and _file_spec(full, module.__path__)):
            # An import statement would put the module in the place of a function of its name.
            made = sys.modules[full] = ModuleType(full)
            made.__path__, made.__spec__ = [], ModuleSpec(full, None, is_package=True)
            _equip(made, has_file=False)


def _file_spec(name: str, folders: Sequence[str] | None) -> ModuleSpec | None:
    spec = PathFinder.find_spec(name, folders)
    return spec if spec and spec.origin else None


class _Equipping(Loader):
    """Runs a module's file, and then adds its rows."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _equip(module, has_file=True)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        package, _, below = name.partition(".")
        if package == "zoospore":
            other_torch.check_in_place()
        spec = _file_spec(name, path) if package == "zoospore" and below in _BELOW else None
        if spec and spec.loader:
            spec.loader = _Equipping(spec.loader)
        return spec


def register() -> None:
    """Makes every path importable, and an attribute of its parent."""
    sys.meta_path.insert(0, _Finder())
    for module in [sys.modules[_full(path)] for path in _BELOW if _full(path) in sys.modules]:
        _equip(module, has_file=True)


def made_below(path: str) -> Iterator[str]:
    """The paths below a loaded module, at any depth, of the modules that have no file."""
    for name in _BELOW.get(path, ()):
        module = sys.modules.get(_full(below := _join(path, name)))
        if module is not None and not hasattr(module, "__file__"):
            yield below
            yield from made_below(below)
