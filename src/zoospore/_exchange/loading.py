"""Reading MindIR files, and writing any model's file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

from zoospore._core import checks, staging
from zoospore._core.files import atomic_write
from zoospore._exchange.importing import runnable
from zoospore._formats import mindir
from zoospore._formats.encryption import GCM, Cipher, Undecipherable, checked_key, cipher_for
from zoospore._formats.mindir_schema import model_class
from zoospore._formats.records import Damaged
from zoospore.nn._graph_cell import FuncGraph

FileName = str | os.PathLike[str]
#: A built-in cipher, or the user's function with its key.
Encryption = Cipher | Callable[[bytes], bytes] | None


def _name(operator: str, file_name: FileName) -> str:
    if not isinstance(file_name, str | os.PathLike) or not os.fspath(file_name):
        raise ValueError(f"For '{operator}', 'file_name' must be a path, but got {file_name!r}.")
    return os.fspath(file_name)


def path_to_write(operator: str, file_name: FileName, suffix: str) -> Path:
    name = _name(operator, file_name)
    return Path(name if name.endswith(suffix) else name + suffix)


def _returned(operator: str, argument: str, result: object) -> bytes:
    if not isinstance(result, bytes | bytearray | memoryview):
        raise TypeError(
            f"For '{operator}', '{argument}' must return bytes, but gave {type(result).__name__}."
        )
    return bytes(result)


def encryption_for(operator: str, key: object, mode: object) -> Encryption:
    """What the arguments `enc_key` and `enc_mode` ask for."""
    if not callable(mode):
        return cipher_for(operator, "enc", key, mode)
    if key is None:
        return None
    secret = checked_key(operator, "enc_key", key)
    return lambda plain: _returned(operator, "enc_mode", mode(plain, secret))


class _Message(Protocol):
    def SerializeToString(self) -> bytes: ...


def write_message(message: _Message, path: Path, encryption: Encryption = None) -> None:
    data = message.SerializeToString()
    if callable(encryption):
        data = encryption(data)
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        atomic_write(path) as temporary,
        temporary.open("wb") as file,
        encryption.writer(file) if isinstance(encryption, Cipher) else file as stream,
    ):
        stream.write(data)


@contextmanager
def _reading(operator: str, file_name: FileName, damaged: type[Exception]) -> Iterator[Path]:
    staging.eager_only(f"{operator} reads a file")
    name = _name(operator, file_name)
    if not os.path.isfile(name):
        raise ValueError(f"For '{operator}', the file {name!r} does not exist.")
    try:
        mindir.check_size(os.path.getsize(name))
        yield Path(name)
    except Undecipherable as error:
        raise damaged(f"For '{operator}', {name!r} cannot be decrypted: {error}.") from None
    except Damaged as error:
        raise damaged(f"For '{operator}', {name!r} is not a valid MindIR file: {error}.") from None
    except NotImplementedError as error:
        raise NotImplementedError(f"For '{operator}', {name!r} uses what is not covered: {error}.") from None


def _program(path: Path, key: object, mode: object) -> mindir.Program:
    if key is not None and callable(mode):
        plain = _returned(
            "load", "dec_mode", mode(os.path.realpath(path), checked_key("load", "dec_key", key))
        )
        try:
            return mindir.decode(mindir.parse(plain))
        except Damaged as cause:
            raise Damaged(f"the key or the function 'dec_mode' is wrong, or {cause}") from None
    if key is None or (cipher := cipher_for("load", "dec", key, mode)) is None:
        return mindir.decode(mindir.parse(path.read_bytes()))
    with path.open("rb") as file:
        plain = bytes(cipher.decrypt(file, path.stat().st_size))
    try:
        return mindir.decode(mindir.parse(plain))
    except Damaged as cause:
        raise cipher.blamed(cause) from None


def load(file_name: FileName, **kwargs: Any) -> FuncGraph:
    """The inference graph in a MindIR file, for `nn.GraphCell`. Nothing in the file is run as code.

    `dec_key` decrypts it with `dec_mode`: a cipher's name, or a function of the file's name and the key that
    gives the plain bytes.
    """
    for option in kwargs:
        checks.one_of("load", "a keyword", option, ("dec_key", "dec_mode"))
    with _reading("load", file_name, RuntimeError) as path:
        return runnable(_program(path, kwargs.get("dec_key"), kwargs.get("dec_mode", GCM)))


def load_mindir(file_name: FileName) -> Any:
    """The protobuf message in a MindIR file, to inspect or edit."""
    with _reading("load_mindir", file_name, ValueError) as path:
        return mindir.parse(path.read_bytes())


def save_mindir(model: Any, file_name: FileName) -> None:
    """Writes a message from `load_mindir`. A crash leaves the previous file as it was."""
    if not isinstance(model, model_class()):
        raise TypeError(
            f"For 'save_mindir', expected a ModelProto from load_mindir, but got {type(model).__name__}."
        )
    write_message(model, path_to_write("save_mindir", file_name, ".mindir"))
