"""State that a network or a callback holds outside the network's Parameters."""

import base64
import zlib
from collections.abc import Iterator, Mapping
from typing import TypeVar

import numpy as np

from zoospore._cell.cell import Cell
from zoospore._core.generator import Generator
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore._formats.records import little_endian_bytes
from zoospore.amp import LossScaler
from zoospore.experimental.optim._schedulers import RateKeeper
from zoospore.ops import Primitive
from zoospore.train._resuming.notes import Value

_T = TypeVar("_T")
#: Objects that keep streams or Parameters, though they are no Cells.
_KEEPERS = Primitive | Generator | RateKeeper | LossScaler
#: The header of a safetensors file takes at most 100 MB.
MOST_BYTES = 2**26


def _members(path: str, value: object) -> Iterator[tuple[str, object]]:
    if not isinstance(value, list | tuple | dict):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        # A list of anything else may be as long as the run.
        if not isinstance(item, _KEEPERS):
            return
        yield f"{path}.{key}", item


def kept(owners: Mapping[str, object], kind: type[_T]) -> Iterator[tuple[str, _T]]:
    """What of this kind the keepers among the owners' attributes hold, with its path."""
    for prefix, owner in owners.items():
        if isinstance(owner, RateKeeper):
            # The rates are not among the optimizer's Parameters, and each builds on the one before.
            rates = enumerate(owner.optimizer.lrs)
            yield from ((f"{prefix}.lrs.{at}", rate) for at, rate in rates if isinstance(rate, kind))
        for name, attribute in vars(owner).items():
            for path, member in _members(f"{prefix}.{name}", attribute):
                if isinstance(member, _KEEPERS):
                    yield from kept({path: member}, kind)
                elif isinstance(owner, _KEEPERS) and isinstance(member, kind):
                    yield path, member


def cells_of(network: object) -> dict[str, object]:
    return dict(network.cells_and_names()) if isinstance(network, Cell) else {}


def tensors(owners: Mapping[str, object]) -> dict[str, Tensor]:
    """The counters of schedulers and loss scalers, and persistent buffers."""
    found: dict[str, Tensor] = dict(kept(owners, Parameter))
    for path, cell in owners.items():
        if isinstance(cell, Cell):
            buffers = cell.named_buffers(path, recurse=False)
            found |= {name: each for name, each in buffers if cell._buffer_names[name.rpartition(".")[2]]}
    return found


def crc_of(tensor: Tensor) -> int:
    return zlib.crc32(little_endian_bytes(tensor.asnumpy()))


def capture(found: Mapping[str, Tensor], initial: Mapping[str, int]) -> dict[str, Value]:
    """The values of the tensors whose CRC is not the `initial` one."""
    values, room = dict[str, Value](), MOST_BYTES
    for path, tensor in found.items():
        if (crc := crc_of(tensor)) != initial.get(path):
            content, text = little_endian_bytes(tensor.asnumpy()), None
            if len(content) <= room:
                text, room = base64.b64encode(content).decode(), room - len(content)
            values[path] = {"crc": crc, "content": text}
    return values


def restore(values: Mapping[str, Value], found: Mapping[str, Tensor]) -> list[str]:
    """Gives the paths of the tensors that the note has no fitting value for, and that differ from it."""
    lost = []
    for path in values.keys() & found.keys():
        tensor, content = found[path], values[path]["content"]
        saved = base64.b64decode(content or "")
        if content is not None and len(saved) == tensor.nbytes:
            writes.copy_(tensor, Tensor(np.frombuffer(saved, tensor.dtype._numpy).reshape(tensor.shape)))
        elif crc_of(tensor) != values[path]["crc"]:
            lost.append(path)
    return sorted(lost)
