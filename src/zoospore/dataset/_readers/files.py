"""Finding and opening data files. Whatever cannot be read is named."""

import glob
import json
import os
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from zoospore._core import checks
from zoospore._formats.records import Damaged

PathLike = str | os.PathLike[str]
Decrypt = Callable[[str], bytes] | None
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".jfif")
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


def folder(owner: object, path: PathLike, *below: str) -> Path:
    if not (found := Path(path, *below)).is_dir():
        raise ValueError(f"For '{type(owner).__name__}', {str(found)!r} is not a folder.")
    return found


def file(owner: object, path: PathLike, *below: str) -> Path:
    if not (found := Path(path, *below)).is_file():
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
    return checks.one_of(type(owner).__name__, argument, value, choices)


def parts(owner: object, usage: str | None, *names: str) -> list[str]:
    """The one of `names` that `usage` is; all of them for "all" or None."""
    return list(names) if usage in (None, "all") else [choice(owner, "usage", usage, [*names, "all"])]


def present(owner: object, paths: Sequence[Path]) -> list[Path]:
    """Those that exist, since people often have only some parts of a corpus. One has to."""
    if not (found := [path for path in paths if path.exists()]):
        raise RuntimeError(f"For '{type(owner).__name__}', {str(paths[0])!r} does not exist.")
    return found


def _entries(path: PathLike) -> list[os.DirEntry[str]]:
    with named(path), os.scandir(path) as entries:
        shown = [each for each in entries if each.name[0] != "." and each.name.lower() not in _LITTER]
    return sorted(shown, key=lambda entry: entry.name)


def folders_in(path: PathLike) -> list[Path]:
    return [Path(entry) for entry in _entries(path) if entry.is_dir()]


def files_in(path: PathLike, suffixes: Sequence[str] | None = None) -> list[str]:
    """In sorted order, without hidden files. The case of a suffix does not matter."""
    endings = tuple(suffix.lower() for suffix in suffixes or [""])
    return [each.path for each in _entries(path) if each.name.lower().endswith(endings) and not each.is_dir()]


def files_below(path: PathLike, suffixes: Sequence[str] | None = None) -> list[str]:
    return files_in(path, suffixes) + [
        each for inner in folders_in(path) for each in files_below(inner, suffixes)
    ]


def text(path: PathLike, newline: str | None = None) -> TextIO:
    """UTF-8, or UTF-16 if a byte order mark says so."""
    with open(path, "rb") as raw:
        wide = raw.read(2) in (b"\xff\xfe", b"\xfe\xff")
    return open(path, encoding="utf-16" if wide else "utf-8-sig", newline=newline)


def bounded(stream: TextIO) -> Iterator[str]:
    while line := stream.readline(LONGEST_LINE + 1):
        if len(line) > LONGEST_LINE:
            raise Damaged(f"a line is longer than {LONGEST_LINE} characters")
        yield line


def lines(path: PathLike, keep_empty: bool = False) -> Iterator[str]:
    """Without their endings, of whichever kind."""
    with named(path), text(path) as stream:
        stripped = (line.rstrip("\n") for line in bounded(stream))
        yield from stripped if keep_empty else filter(None, stripped)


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
