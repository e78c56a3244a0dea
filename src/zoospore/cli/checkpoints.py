"""`zoospore inspect` and `zoospore convert`."""

import argparse
import sys
from pathlib import Path
from typing import Any

from zoospore._core.dtypes import FROM_NUMPY
from zoospore.train._conversion import convert
from zoospore.train._files import FORMATS, read_records


def add_command(commands: Any) -> None:
    parser = commands.add_parser("inspect", help="list the tensors of a checkpoint")
    parser.add_argument("file", metavar="FILE", type=Path, help="a .ckpt or .safetensors file")
    parser.set_defaults(command=_inspect)
    parser = commands.add_parser("convert", help="convert a checkpoint between .ckpt and .safetensors")
    parser.add_argument("source", metavar="IN", type=Path, help="the checkpoint to read")
    parser.add_argument(
        "target", metavar="OUT", type=Path, help="the file to write; its suffix names the format"
    )
    parser.set_defaults(command=_convert)


def _inspect(options: argparse.Namespace) -> None:
    try:
        records = read_records(options.file)
    except (OSError, ValueError) as error:
        sys.exit(f"zoospore inspect: {error}")
    # A name comes from the file, so it must not reach the terminal as control characters.
    names = [name if name.isprintable() else repr(name) for name in records]
    width = max(map(len, names), default=0)
    for name, record in zip(names, records.values(), strict=True):
        kind, detail = (
            ("str", record) if isinstance(record, str) else (FROM_NUMPY[record.dtype], record.shape)
        )
        print(f"{name:{width}}  {kind!s:10}  {detail!r}")
    arrays = [record for record in records.values() if not isinstance(record, str)]
    elements, size = sum(array.size for array in arrays), sum(array.nbytes for array in arrays)
    print(f"{len(arrays)} tensors, {elements:,} elements, {size:,} bytes")


def _convert(options: argparse.Namespace) -> None:
    if options.target.suffix.lower()[1:] not in FORMATS:
        sys.exit(f"zoospore convert: {str(options.target)!r} must end in .ckpt or .safetensors.")
    try:
        convert(options.source, options.target)
    except (OSError, TypeError, ValueError) as error:
        sys.exit(f"zoospore convert: {error}")
