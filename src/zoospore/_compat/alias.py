"""Makes `import mindspore` give zoospore."""

import importlib
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.metadata import Distribution, DistributionFinder
from pathlib import Path
from types import ModuleType

from zoospore._compat import numpy_names, other_torch
from zoospore._compat.resolver import made_below

#: Holds a `mindspore.py` that installs the alias. It is on no path until `install` puts it there.
_SHIM_FOLDER = str(Path(__file__).with_name("shim"))


def _is_aliased(name: str) -> bool:
    return name.partition(".")[0] == "mindspore"


def _own_module(name: str) -> ModuleType:
    return importlib.import_module("zoospore" + name.removeprefix("mindspore"))


def _alias(name: str) -> None:
    sys.modules[name] = _own_module(name)
    # Importing one of these would put it in the place of a function of the same name.
    for path in made_below(name.partition(".")[2]):
        sys.modules[f"mindspore.{path}"] = sys.modules[f"zoospore.{path}"]


class _Distribution(Distribution):
    """Libraries ask `importlib.metadata` whether MindSpore is installed, and in which version."""

    def read_text(self, filename: str) -> str | None:
        version = _own_module("mindspore").__version__
        fields = (
            f"Metadata-Version: 2.1\nName: mindspore\nVersion: {version}\nSummary: An alias of zoospore\n"
        )
        return fields if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(_SHIM_FOLDER, path)


class _Finder:
    def find_distributions(self, context: DistributionFinder.Context | None = None) -> list[Distribution]:
        name = context and context.name
        return [_Distribution()] if name and name.lower() == "mindspore" else []

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if not _is_aliased(name):
            return None
        try:
            _own_module(name)
        except ModuleNotFoundError:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        # The import statement hands out whatever is in `sys.modules` afterwards.
        _alias(module.__name__)


def install() -> None:
    """From now on `import mindspore`, with any submodule, gives zoospore; in child processes too.

    `zoospore run` does this for a script. In a notebook or a program that is started otherwise, call it
    before anything imports `mindspore`. It changes `sys.path` and `PYTHONPATH` of this process, and no file.
    It also gives NumPy 2 the names of NumPy 1 that MindSpore's programs use. A second call does no harm.

    Examples:
        >>> import zoospore
        >>> zoospore.install()
        >>> import mindspore.nn
        >>> mindspore.nn.Dense is zoospore.nn.Dense
        True
    """
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        for name in list(filter(_is_aliased, sys.modules)):
            del sys.modules[name]
        sys.meta_path.insert(0, _Finder())
    numpy_names.restore()
    other_torch.allow()
    _alias("mindspore")
    # `multiprocessing` hands its children `sys.path`; other children get the environment. The first
    # entry of `sys.path` is the script's folder, which programs expect to find there.
    if _SHIM_FOLDER not in sys.path:
        sys.path.insert(1, _SHIM_FOLDER)
    inherited = list(filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    if _SHIM_FOLDER not in inherited:
        os.environ["PYTHONPATH"] = os.pathsep.join([_SHIM_FOLDER, *inherited])
