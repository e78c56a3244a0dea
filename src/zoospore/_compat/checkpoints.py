"""The private steps of writing and reading a `.ckpt`, with which libraries save their own kinds of model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zoospore._core import dtypes, value_types
from zoospore._formats.records import Record, little_endian_bytes
from zoospore.train._files import Opened, checkpoint_cipher, drafted

#: By the label that a file gives a dtype.
MINDSPORE_TYPES = {**dtypes.FROM_LABEL, "str": value_types.string}
NUMPY_TYPES = {**{label: dtype._numpy for label, dtype in dtypes.FROM_LABEL.items()}, "str": "U"}


class StoredTensor(NamedTuple):
    dims: list[int]
    tensor_type: str
    tensor_content: bytes


class Entry(NamedTuple):
    tag: str
    tensor: StoredTensor


class Checkpoint(NamedTuple):
    value: list[Entry]


def _record(dims: Sequence[int], values: NDArray[np.generic]) -> Record:
    if values.dtype.kind == "U":
        return str(values.item())
    # The dimensions [0] stand for a scalar too.
    return values.reshape(() if list(dims) == [0] and values.size else dims)


def save(
    ckpt_file_name: str,
    data_list: Mapping[str, tuple[Sequence[int], str, NDArray[np.generic]]],
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
) -> None:
    """Each entry has its dimensions, the label of its dtype and its values, whose own dtype counts."""
    records = {name: _record(dims, np.asarray(values)) for name, (dims, _, values) in data_list.items()}
    cipher = checkpoint_cipher("_exec_save", "enc", enc_key, enc_mode, "ckpt")
    with drafted(Path(ckpt_file_name), records, cipher=cipher):
        pass


def _stored(record: Record) -> StoredTensor:
    if isinstance(record, str):
        return StoredTensor([0], "str", record.encode("utf-32-le"))
    label = dtypes.FROM_NUMPY[record.dtype]._label
    return StoredTensor(list(record.shape), label, bytes(little_endian_bytes(record)))


def parse(
    ckpt_file_name: str, dec_key: bytes | None, dec_mode: str | None, crc_check: bool | None = False
) -> Checkpoint:
    """A CRC is always checked, if the file has one."""
    cipher = checkpoint_cipher("_parse_ckpt_proto", "dec", dec_key, dec_mode or "AES-GCM", "ckpt")
    records = Opened(Path(ckpt_file_name), cipher=cipher)
    return Checkpoint([Entry(name, _stored(record)) for name, record in records.items()])
