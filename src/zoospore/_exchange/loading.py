"""Reading MindIR files, and writing any model's file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from zoospore._core import checks, staging
from zoospore._core.files import atomic_write
from zoospore._exchange.importing import runnable
from zoospore._formats import mindir
from zoospore._formats.mindir_schema import model_class
from zoospore._formats.records import Damaged
from zoospore.nn._graph_cell import FuncGraph

FileName = str | os.PathLike[str]


def _name(operator: str, file_name: FileName) -> str:
    if not isinstance(file_name, str | os.PathLike) or not os.fspath(file_name):
        raise ValueError(f"For '{operator}', 'file_name' must be a path, but got {file_name!r}.")
    return os.fspath(file_name)


def path_to_write(operator: str, file_name: FileName, suffix: str) -> Path:
    name = _name(operator, file_name)
    return Path(name if name.endswith(suffix) else name + suffix)


def write_message(message: Any, path: Path) -> None:
    data = message.SerializeToString()
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as temporary:
        temporary.write_bytes(data)


@contextmanager
def _reading(operator: str, file_name: FileName, damaged: type[Exception]) -> Iterator[Path]:
    staging.eager_only(f"{operator} reads a file")
    name = _name(operator, file_name)
    if not os.path.isfile(name):
        raise ValueError(f"For '{operator}', the file {name!r} does not exist.")
    try:
        yield Path(name)
    except Damaged as error:
        raise damaged(f"For '{operator}', {name!r} is not a valid MindIR file: {error}.") from None
    except NotImplementedError as error:
        raise NotImplementedError(f"For '{operator}', {name!r} uses what is not covered: {error}.") from None


def load(file_name: FileName, **kwargs: Any) -> FuncGraph:
    """The inference graph in a MindIR file, for `nn.GraphCell`. Nothing in the file is run as code."""
    for option in kwargs:
        checks.one_of("load", "a keyword", option, ("dec_key", "dec_mode"))
    if kwargs.get("dec_key") is not None:
        raise NotImplementedError("For 'load', zoospore does not offer encryption ('dec_key').")
    with _reading("load", file_name, RuntimeError) as path:
        return runnable(mindir.decode(mindir.parse(path)))


def load_mindir(file_name: FileName) -> Any:
    """The protobuf message in a MindIR file, to inspect or edit."""
    with _reading("load_mindir", file_name, ValueError) as path:
        return mindir.parse(path)


def save_mindir(model: Any, file_name: FileName) -> None:
    """Writes a message from `load_mindir`. A crash leaves the previous file as it was."""
    if not isinstance(model, model_class()):
        raise TypeError(
            f"For 'save_mindir', expected a ModelProto from load_mindir, but got {type(model).__name__}."
        )
    write_message(model, path_to_write("save_mindir", file_name, ".mindir"))
