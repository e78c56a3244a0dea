"""Finding and opening data files. Whatever cannot be read is named."""

import glob
import io
import itertools
import json
import os
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO, cast

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks
from zoospore._formats.records import Damaged
from zoospore.dataset import _checks

PathLike = str | os.PathLike[str]
Decrypt = Callable[[str], bytes] | None
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".jp2", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".pnm", ".ppm"),
)
#: The most characters in a line or a CSV field.
LONGEST_LINE = 2**26
_LITTER = ("thumbs.db", "desktop.ini", "__macosx")
#: What parsing raises when a file is not as expected.
_FAULTS = (
    AttributeError,
    Damaged,
    EOFError,
    LookupError,
    OSError,
    OverflowError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
    zlib.error,
)


def _cause(error: Exception) -> str:
    if isinstance(error, LookupError):
        return f"it lacks {error}" if isinstance(error, KeyError) else "a field is missing"
    if isinstance(error, UnicodeError):
        return "it is not UTF-8 text; save it in that encoding"
    return "it is nested too deeply" if isinstance(error, RecursionError) else str(error).rstrip(".")


@contextmanager
def named(path: PathLike, line: int | None = None) -> Iterator[None]:
    """Blames `path` for what goes wrong in the block."""
    try:
        yield
    except _FAULTS as error:
        where = "" if line is None else f"line {line}: "
        raise RuntimeError(f"The data file {str(path)!r} cannot be read: {where}{_cause(error)}.") from None


def in_any_case(path: Path) -> Path:
    """`path`, or if that is absent the entry whose name differs only in letter case."""
    if path.exists() or path.parent == path or not (parent := in_any_case(path.parent)).is_dir():
        return path
    alike = (Path(entry) for entry in _entries(parent) if entry.name.lower() == path.name.lower())
    return next(alike, path)


def folder(owner: object, path: PathLike, *below: str) -> Path:
    if not (found := in_any_case(Path(path, *below)) if below else Path(path)).is_dir():
        raise ValueError(f"For '{type(owner).__name__}', {str(found)!r} is not a folder.")
    return found


def file(owner: object, path: PathLike, *below: str) -> Path:
    if not (found := in_any_case(Path(path, *below)) if below else Path(path)).is_file():
        raise ValueError(f"For '{type(owner).__name__}', {str(found)!r} is not a file.")
    return found


def matching(owner: object, patterns: PathLike | Sequence[PathLike]) -> list[Path]:
    """The files that are named, or matched by a pattern, in sorted order."""
    found: list[str] = []
    for given in [patterns] if isinstance(patterns, str | os.PathLike) else patterns:
        pattern = os.fspath(given)
        matches = [pattern] if os.path.isfile(pattern) else glob.glob(pattern, recursive=True)
        if not (matches := list(filter(os.path.isfile, matches))):
            raise ValueError(f"For '{type(owner).__name__}', no file matches {pattern!r}.")
        found += matches
    if not found:
        raise ValueError(f"For '{type(owner).__name__}', at least one file is needed.")
    return list(map(Path, sorted(found)))


def choice(owner: object, argument: str, value: Any, choices: Collection[Any]) -> Any:
    if all(isinstance(each, str) for each in choices):
        _checks.typed(type(owner).__name__, argument, value, str)
    return checks.one_of(type(owner).__name__, argument, value, choices)


def parts(owner: object, usage: str | None, *names: str) -> list[str]:
    """The one of `names` that `usage` is; all of them for "all" or None."""
    return list(names) if usage in (None, "all") else [choice(owner, "usage", usage, [*names, "all"])]


def present(owner: object, paths: Sequence[Path]) -> list[Path]:
    """Those that exist, since people often have only some parts of a corpus. One has to."""
    if not (found := [path for path in map(in_any_case, paths) if path.exists()]):
        raise RuntimeError(f"For '{type(owner).__name__}', {str(paths[0])!r} does not exist.")
    return found


def _entries(path: PathLike) -> list[os.DirEntry[str]]:
    with named(path), os.scandir(path) as entries:
        shown = [each for each in entries if each.name[0] != "." and each.name.lower() not in _LITTER]
    return sorted(shown, key=lambda entry: entry.name)


def folders_in(path: PathLike) -> list[Path]:
    return [Path(entry) for entry in _entries(path) if entry.is_dir()]


def _files(entries: list[os.DirEntry[str]], suffixes: Sequence[str] | None) -> list[str]:
    endings = tuple(suffix.lower() for suffix in suffixes or [""])
    return [each.path for each in entries if each.name.lower().endswith(endings) and not each.is_dir()]


def files_in(path: PathLike, suffixes: Sequence[str] | None = None) -> list[str]:
    """In sorted order, without hidden files. The case of a suffix does not matter."""
    return _files(_entries(path), suffixes)


def files_below(path: PathLike, suffixes: Sequence[str] | None = None) -> list[str]:
    return files_in(path, suffixes) + [
        each for inner in folders_in(path) for each in files_below(inner, suffixes)
    ]


def files_of_class(
    path: Path, suffixes: Sequence[str] | None = None, classes: Collection[Path] = ()
) -> list[str]:
    """Those in a class's folder. One further down has no label, unless its folder is among `classes`."""
    entries = _entries(path)
    for inner in (Path(entry) for entry in entries if entry.is_dir()):
        if inner not in classes and (found := files_below(inner, suffixes)):
            raise RuntimeError(
                f"The file {found[0]!r} is in a sub-folder of the class {str(path)!r}. "
                "Move it up, or pass the folder that holds the classes."
            )
    return _files(entries, suffixes)


def by_stem(path: Path, suffix: str) -> Callable[[str], Path]:
    """What finds a folder's file by its name without `suffix`, in whichever case that is written."""
    found = map(os.path.basename, files_in(path, [suffix]) if path.is_dir() else [])
    # A suffix in lower case sorts last, and so wins.
    spelled = {name[: -len(suffix)]: name for name in found}
    return lambda stem: path / spelled.get(stem, stem + suffix)


def text(
    path: PathLike, newline: str | None = None, encoding: str = "utf-8-sig", errors: str = "strict"
) -> TextIO:
    """In `encoding`, or in UTF-16 if a byte order mark says so.

    By default a line ends at LF, and a lone CR is part of the text unless the file's lines end so.
    """
    raw = cast(io.BufferedReader, open(path, "rb", buffering=2**16))  # noqa: SIM115
    start = raw.peek()
    if newline is None:
        newline = "" if b"\r" in start and b"\n" not in start else "\n"
    wide = start.startswith((b"\xff\xfe", b"\xfe\xff"))
    return io.TextIOWrapper(raw, "utf-16" if wide else encoding, errors, newline)


def bounded(stream: TextIO) -> Iterator[str]:
    while line := stream.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise Damaged(f"a line is longer than {LONGEST_LINE} characters")
        yield line


def lines(path: PathLike, keep_empty: bool = False) -> Iterator[str]:
    """Without their endings, of whichever kind."""
    with named(path), text(path) as stream:
        stripped = (line.rstrip("\r\n") for line in bounded(stream))
        yield from stripped if keep_empty else filter(None, stripped)


def names(path: PathLike) -> list[str]:
    """One from each line that is not blank. A name may have spaces inside."""
    return [name for line in lines(path) if (name := line.strip())]


def aligned(
    first: Path, second: Path, read: Callable[[Path], Iterable[str]] = lambda path: lines(path, True)
) -> Iterator[tuple[str, str]]:
    """The lines of two files side by side, but for the places where both are empty."""
    for one, other in itertools.zip_longest(read(first), read(second)):
        if one or other:
            if one is None or other is None:
                with named(first):
                    raise Damaged(f"it does not have as many lines as {second.name!r}")
            yield one, other


def words(path: PathLike) -> list[list[str]]:
    """Those of each line that has any."""
    return [found for line in lines(path) if (found := line.split())]


def json_in(path: PathLike) -> Any:
    with named(path):
        return json.loads(Path(path).read_bytes())


def matlab(path: PathLike, *names: str) -> list[Any]:
    """Some variables of a MATLAB file."""
    from scipy.io import matlab

    with named(path):
        try:
            content = matlab.loadmat(path, variable_names=names)
        except (matlab.MatReadError, NotImplementedError) as error:
            raise Damaged(error) from None
        return [content[name] for name in names]


def image(path: PathLike, decode: bool | None, decrypt: Decrypt = None) -> NDArray[np.uint8]:
    """The bytes of the file, or with `decode` its pixels as (height, width, RGB)."""
    with named(path):
        if decrypt is not None:
            content = decrypt(str(path))
        else:
            with open(path, "rb", buffering=0) as stream:
                content = stream.readall()
        if not content:
            raise Damaged("it is empty")
        return decoded(content) if decode else np.frombuffer(content, np.uint8)


def decoded(content: bytes) -> NDArray[np.uint8]:
    from zoospore.dataset import vision

    try:
        return np.asarray(vision.Decode()(np.frombuffer(content, np.uint8)))
    except RuntimeError as error:
        raise Damaged(error) from None
