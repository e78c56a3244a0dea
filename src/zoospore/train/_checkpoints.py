"""Saving and loading checkpoints."""

import copy
import mmap
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

from zoospore._cell.cell import Cell
from zoospore._core import checks, devices, staging
from zoospore._core.conversion import share
from zoospore._core.files import atomic_write
from zoospore._core.holder import wrap
from zoospore._core.notices import warn_once
from zoospore._distributed.layouts import split_of
from zoospore._formats import ckpt, safe_tensors
from zoospore._formats.records import Damaged, Deferred, Record, Records
from zoospore._tensor.parameter import Parameter
from zoospore._tensor.tensor import Tensor
from zoospore.train import _background
from zoospore.train._matching import by_prefix, check_fit

FileName = str | os.PathLike[str]
Choice = Callable[[str], bool]

FORMATS = ("ckpt", "safetensors")
ASYNCHRONY = (False, True, "thread", "process")


def refuse_extras(operator: str, key: object, remove_redundancy: bool) -> None:
    staging.eager_only(f"{operator} uses a file")
    if key is not None:
        raise NotImplementedError(f"For '{operator}', zoospore does not offer encryption.")
    if remove_redundancy:
        raise NotImplementedError(f"For '{operator}', zoospore does not offer 'remove_redundancy'.")


def _named_values(save_obj: Any) -> list[tuple[str, Any]]:
    if isinstance(save_obj, Cell):
        return [(parameter.name, parameter) for parameter in save_obj.get_parameters()]
    if isinstance(save_obj, Mapping):
        return list(save_obj.items())
    if isinstance(save_obj, list | tuple) and all(isinstance(item, Parameter | Mapping) for item in save_obj):
        return [
            (item.name, item) if isinstance(item, Parameter) else (item["name"], item["data"])
            for item in save_obj
        ]
    raise TypeError(
        "For 'save_checkpoint', expected a Cell, a dict, or a list of Parameters "
        f"or of dicts with 'name' and 'data', but got {type(save_obj).__name__}."
    )


def _gathered(value: Any) -> Any:
    """The whole of a Parameter that is split among the ranks, all of which have to ask for it."""
    split = split_of(value, value._data) if isinstance(value, Parameter) else None
    return value if split is None else wrap(split.gathered(value._data))


def _share_of(parameter: Parameter, value: Any) -> Any:
    """This rank's slice of a whole value, if the Parameter is split."""
    split = split_of(parameter, parameter._data)
    if split is None or getattr(value, "shape", None) != split.shape:
        return value
    return Parameter(wrap(split.mine(value._data)), parameter.name)


def _record(name: Any, value: Any) -> Record:
    if not isinstance(name, str) or not isinstance(value, str | Tensor | int | float):
        raise TypeError(
            f"For 'save_checkpoint', expected a str name with a Tensor, number or str, but {name!r} "
            f"has a {type(value).__name__}."
        )
    return value if isinstance(value, str) else Tensor(value).asnumpy()


def save_checkpoint(
    save_obj: Any,
    ckpt_file_name: FileName,
    integrated_save: bool = True,
    async_save: bool | str = False,
    append_dict: Mapping[str, Any] | None = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: Choice | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
    **kwargs: Any,
) -> None:
    """Saves Parameters and `append_dict`, always with a CRC. A crash leaves the previous file as it was.

    The format's suffix is added if the name lacks it. With `async_save` the values are copied, and a thread
    writes them; the next save or load waits for it, and so does the end of the program.
    """
    refuse_extras("save_checkpoint", enc_key, kwargs.pop("remove_redundancy", False))
    checks.one_of("save_checkpoint", "format", format, FORMATS)
    checks.one_of("save_checkpoint", "async_save", async_save, ASYNCHRONY)
    if kwargs:
        raise ValueError(f"For 'save_checkpoint', {list(kwargs)} are not known options.")
    chosen = [
        (name, value) for name, value in _named_values(save_obj) if choice_func is None or choice_func(name)
    ]
    holders = Counter(name for name, _ in {(name, id(value)) for name, value in chosen})
    if repeated := sorted(name for name, count in holders.items() if count > 1):
        raise ValueError(
            f"For 'save_checkpoint', several values are named {repeated[0]!r}, so all but one would be lost. "
            "Rename them, for example with the network's update_parameters_name()."
        )
    if integrated_save:
        chosen = [(name, _gathered(value)) for name, value in chosen]
    records = {name: _record(name, value) for name, value in [*chosen, *(append_dict or {}).items()]}
    if not records:
        raise ValueError("For 'save_checkpoint', there is nothing to save.")
    name = os.fspath(ckpt_file_name)
    if os.path.isdir(name):
        raise IsADirectoryError(f"For 'save_checkpoint', {name!r} is a folder.")
    path = Path(name if name.lower().endswith(f".{format}") else f"{name}.{format}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"For 'save_checkpoint', the folder of {str(path)!r} does not exist.")
    if async_save:
        _background.start(partial(write_records, path.absolute(), copy.deepcopy(records)))
    else:
        _background.wait()
        write_records(path, records)


def write_records(path: Path, records: Mapping[str, Record]) -> None:
    with atomic_write(path) as temporary:
        if path.suffix.lower() == ".safetensors":
            safe_tensors.write(temporary, records)
        else:
            with temporary.open("wb") as file:
                ckpt.write(file, records)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except Damaged as cause:
        raise ValueError(f"The checkpoint {str(path)!r} cannot be loaded: {cause}.") from None


def read_records(path: Path, format: str = "ckpt") -> Records:
    with _reading(path):
        if not path.is_file():
            raise Damaged("there is no such file")
        if format == "safetensors" or path.suffix.lower() == ".safetensors":
            return safe_tensors.read(path)
        return ckpt.read(path.read_bytes())


def open_records(path: Path) -> Deferred:
    """As `read_records`, but the file is mapped into memory, and each record is read when it is asked for."""
    _background.wait()
    with _reading(path):
        if not path.is_file() or not path.stat().st_size:
            raise Damaged("it is empty" if path.is_file() else "there is no such file")
        if path.suffix.lower() == ".safetensors":
            records = safe_tensors.index(path)
        else:
            with path.open("rb") as file:
                records = ckpt.index(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def record(name: str) -> Record:
        with _reading(path):
            return records[name]

    return Deferred({name: partial(record, name) for name in records})


def _prefixes(given: str | Iterable[str] | None) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given or ())


def as_parameter(name: str, record: Record) -> Parameter | str:
    if isinstance(record, str):
        return record
    parameter = Parameter(0)
    parameter.name, parameter._data = name, share(record).to(devices.current())
    return parameter


def load_checkpoint(
    ckpt_file_name: FileName,
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: str | Iterable[str] | None = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: str | Iterable[str] | None = None,
    choice_func: Choice | None = None,
    crc_check: bool = False,
    remove_redundancy: bool = False,
    format: str = "ckpt",
) -> dict[str, Any]:
    """The file's Parameters and strings by name, also loaded into `net`. A CRC is always verified."""
    refuse_extras("load_checkpoint", dec_key, remove_redundancy)
    checks.one_of("load_checkpoint", "format", format, FORMATS)
    _background.wait()
    # A name that was saved without the suffix is found under the same name.
    path, suffixed = Path(ckpt_file_name), Path(f"{ckpt_file_name}.{format}")
    records = read_records(suffixed if suffixed.is_file() and not path.is_file() else path, format)
    return _loaded(records, ckpt_file_name, net, strict_load, filter_prefix, specify_prefix, choice_func)


def _loaded(
    records: Records,
    file: FileName,
    net: Cell | None,
    strict_load: bool,
    filter_prefix: str | Iterable[str] | None,
    specify_prefix: str | Iterable[str] | None,
    choice_func: Choice | None,
) -> dict[str, Any]:
    wanted, unwanted = _prefixes(specify_prefix) or ("",), _prefixes(filter_prefix)
    loaded = {
        name: as_parameter(name, record)
        for name, record in records.items()
        if name.startswith(wanted)
        and not name.startswith(unwanted)
        and (choice_func is None or choice_func(name))
    }
    if not loaded:
        raise ValueError(f"For 'load_checkpoint', nothing in {os.fspath(file)!r} passes the filters.")
    if net is not None:
        load_param_into_net(net, loaded, strict_load)
    return loaded


def load_segmented_checkpoints(
    ckpt_file_dir: FileName,
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: str | Iterable[str] | None = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: str | Iterable[str] | None = None,
    choice_func: Choice | None = None,
) -> dict[str, Any]:
    """`load_checkpoint` for all `.ckpt` files of a folder as one. Of equal names, the last file's wins."""
    operator = "load_segmented_checkpoints"
    refuse_extras(operator, dec_key, False)
    if not isinstance(ckpt_file_dir, str | os.PathLike):
        raise TypeError(f"For '{operator}', 'ckpt_file_dir' must be a str, but got {ckpt_file_dir!r}.")
    _background.wait()
    if not (paths := sorted(Path(ckpt_file_dir).glob("*.ckpt"))):
        raise ValueError(f"For '{operator}', {os.fspath(ckpt_file_dir)!r} is not a folder with .ckpt files.")
    records = {name: record for path in paths for name, record in read_records(path).items()}
    return _loaded(records, ckpt_file_dir, net, strict_load, filter_prefix, specify_prefix, choice_func)


class PendingCheckpoint(NamedTuple):
    #: Waits for the file, loads it into the network, and gives what `load_checkpoint` would.
    result: Callable[[], dict[str, Any]]


def load_checkpoint_async(
    ckpt_file_name: FileName,
    net: Cell | None = None,
    strict_load: bool = False,
    filter_prefix: str | Iterable[str] | None = None,
    dec_key: bytes | None = None,
    dec_mode: str = "AES-GCM",
    specify_prefix: str | Iterable[str] | None = None,
    choice_func: Choice | None = None,
) -> PendingCheckpoint:
    """Reads the file in a thread. `net` does not change until `result()` is called."""
    refuse_extras("load_checkpoint_async", dec_key, False)
    _background.wait()
    reader = ThreadPoolExecutor(1)
    records = reader.submit(read_records, Path(ckpt_file_name).absolute())
    reader.shutdown(wait=False)
    options = ckpt_file_name, net, strict_load, filter_prefix, specify_prefix, choice_func
    return PendingCheckpoint(cache(lambda: _loaded(records.result(), *options)))


def get_ckpt_path_with_strategy(cur_ckpt_path: str, cur_strategy_path: str) -> str | None:
    """The path if the file exists, else None: in one process no other rank holds a copy of it."""
    return cur_ckpt_path if os.path.isfile(cur_ckpt_path) else None


def load_param_into_net(
    net: Cell, parameter_dict: Mapping[str, Any], strict_load: bool = False, remove_redundancy: bool = False
) -> tuple[list[str], list[str]]:
    """Returns the network's names that got nothing, and the dict's names that the network does not have.

    Unless `strict_load`, a name also matches under a prefix (never an optimizer's), and floats are cast.
    """
    refuse_extras("load_param_into_net", None, remove_redundancy)
    if not isinstance(net, Cell) or not isinstance(parameter_dict, Mapping):
        raise TypeError("For 'load_param_into_net', expected a Cell and a dict of Parameters.")
    parameters = list(net.get_parameters())
    names = {parameter.name for parameter in parameters}
    spare, sources = (
        [key for key in parameter_dict if key not in names],
        {n: n for n in names if n in parameter_dict},
    )
    if not strict_load:
        sources |= by_prefix(names - set(sources), spare)
    pairs = [(p, _share_of(p, parameter_dict[sources[p.name]])) for p in parameters if p.name in sources]
    for parameter, value in pairs:
        check_fit(parameter, value, strict_load)
    for parameter, value in pairs:
        parameter.set_data(value.reshape(parameter.shape))
    missing = [parameter.name for parameter in parameters if parameter.name not in sources]
    if missing:
        warn_once(f"{len(missing)} of {len(parameters)} Parameters were not loaded, such as {missing[0]!r}.")
    return missing, spare
