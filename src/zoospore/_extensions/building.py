"""Compiles the user's C, C++ and CUDA sources into shared libraries, once for each content."""

import atexit
import functools
import hashlib
import importlib.util
import os
import platform
import re
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from types import ModuleType
from typing import Any

import torch

from zoospore._core import checks
from zoospore._core.files import private_folder
from zoospore._graph.backends.cpu import cache

SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".cu")
_OWN_HEADER = re.compile(
    r"error: '?((?:ms_extension|mindspore/|include/(?:api|common)/|custom_aot_extra|custom_op_api)[\w./]*)"
)
_ASCEND_OPTIONS = ("enable_atb", "enable_asdsip", "op_def")
Paths = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def _compiler(sources: Sequence[Path]) -> list[str]:
    suffixes = {source.suffix for source in sources}
    if ".cu" in suffixes:
        return ["nvcc", "-Xcompiler", "-fPIC"]
    variable, default = ("CC", "cc") if suffixes == {".c"} else ("CXX", "c++")
    return [*shlex.split(os.environ.get(variable) or default), "-fPIC"]


def _run(name: str, command: Sequence[str]) -> bytes:
    try:
        done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, check=False)
    except FileNotFoundError:
        raise RuntimeError(
            f"Building {name!r} needs the compiler {command[0]!r}, which is missing."
        ) from None
    if not done.returncode:
        return done.stdout
    messages = done.stderr.decode(errors="replace")
    if header := _OWN_HEADER.search(messages):
        raise NotImplementedError(
            f"{name!r} includes {header[1]}, one of MindSpore's own C++ headers, which zoospore does not "
            "have. Write the operator as a plain C function for ops.Custom(..., func_type='aot')."
        )
    raise RuntimeError(f"Building {name!r} failed: {shlex.join(command)}\n{messages}")


@functools.cache
def _scratch_root() -> Path:
    root, process = mkdtemp(prefix="zoospore-"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == process:
            shutil.rmtree(root, ignore_errors=True)

    return Path(root)


def _default_root() -> Path:
    """Where the cache cannot be used, builds last as long as the process."""
    try:
        return cache.section("extensions")
    except OSError:
        return _scratch_root()


def shared_library(
    name: str,
    sources: Sequence[Path],
    cflags: Sequence[str],
    ldflags: Sequence[str],
    root: Path | None = None,
) -> Path:
    """The library's path. The preprocessed text is part of the key, so a changed header counts too."""
    compiler, files = [*_compiler(sources), *cflags], [str(source) for source in sources]
    # An object file or an archive among the sources or the linker's flags is not preprocessed.
    linked = [Path(file).read_bytes() for file in (*files, *ldflags) if os.path.isfile(file)]
    settings = repr((compiler, ldflags, platform.machine())).encode()
    key = hashlib.sha256(b"\0".join([settings, _run(name, [*compiler, "-E", *files]), *linked])).hexdigest()
    folder = private_folder((root or _default_root()).resolve() / f"{name}-{key[:32]}")
    library, seal = folder / f"{name}.so", folder / f"{name}.sha256"
    code = cache.private_bytes(library)
    if code is None or cache.private_bytes(seal) != cache.digest(key, code):
        with TemporaryDirectory(dir=folder) as scratch:
            built = Path(scratch, library.name)
            _run(name, [*compiler, "-shared", *files, "-o", str(built), *ldflags])
            code = built.read_bytes()
        cache.write_privately(library, code)
        cache.write_privately(seal, cache.digest(key, code))
    return library


def _paths(paths: Paths | None) -> list[str]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths or ()
    return [str(Path(path).resolve()) for path in listed]


def _flags(flags: str | Sequence[str] | None) -> list[str]:
    return shlex.split(flags) if isinstance(flags, str) else list(flags or ())


class CustomOpBuilder:
    """Builds C++ sources into the Python module `name`, which they know as the macro `MS_EXTENSION_NAME`.

    Python's and pybind11's headers are on the include path. `build_dir` chooses where the build is kept.
    """

    def __init__(
        self,
        name: str,
        sources: Paths,
        backend: str | None = None,
        include_paths: Paths | None = None,
        cflags: str | Sequence[str] | None = None,
        ldflags: str | Sequence[str] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(name, str) or not name.isidentifier():
            raise ValueError(f"For 'CustomOpBuilder', 'name' must be an identifier, but got {name!r}.")
        for key, value in kwargs.items():
            checks.one_of("CustomOpBuilder", "keyword", key, ("build_dir", "op_doc", *_ASCEND_OPTIONS))
            if key in _ASCEND_OPTIONS and value:
                raise NotImplementedError(
                    f"For 'CustomOpBuilder', {key!r} needs MindSpore's own C++ runtime."
                )
        self.name, self.source, self.include_paths = name, _paths(sources), _paths(include_paths)
        self.backend = checks.one_of("CustomOpBuilder", "backend", backend, (None, "CPU", "GPU", "Ascend"))
        self.cflags, self.ldflags = _flags(cflags), _flags(ldflags)
        folder = kwargs.get("build_dir") or os.environ.get("MS_COMPILER_CACHE_PATH")
        self.build_dir = Path(folder).resolve() if folder else None

    def get_sources(self) -> Paths:
        """The source files."""
        return self.source

    def get_include_paths(self) -> list[str]:
        """The given folders, then Python's and the one with torch's copy of pybind11."""
        return [
            *self.include_paths,
            sysconfig.get_path("include"),
            str(Path(torch.__file__).parent / "include"),
        ]

    def get_cflags(self) -> list[str]:
        """The compiler's flags."""
        return ["-std=c++17", "-O2", f"-DMS_EXTENSION_NAME={self.name}", *self.cflags]

    def get_ldflags(self) -> list[str]:
        """The linker's flags."""
        return [*(["-undefined", "dynamic_lookup"] if platform.system() == "Darwin" else []), *self.ldflags]

    def build(self) -> str:
        """The path of the library, which is compiled unless the same content has been before."""
        sources = [Path(path) for path in _paths(self.get_sources())]
        if missing := [str(source) for source in sources if not source.is_file()]:
            raise ValueError(f"For 'CustomOpBuilder', there is no file {missing[0]!r}.")
        includes = [f"-I{path}" for path in _paths(self.get_include_paths())]
        cflags = [*self.get_cflags(), *includes]
        return str(shared_library(self.name, sources, cflags, self.get_ldflags(), self.build_dir))

    def load(self) -> ModuleType:
        """Builds the module and imports it."""
        spec = importlib.util.spec_from_file_location(self.name, self.build())
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module
