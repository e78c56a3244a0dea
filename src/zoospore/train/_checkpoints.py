"""Saving and loading checkpoints."""

import copy
import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from zoospore._cell.cell import Cell
from zoospore._core import checks, devices, lazy_data, staging
from zoospore._core.conversion import share
from zoospore._core.generator import Generator
from zoospore._core.notices import warn_once
from zoospore._distributed import groups
from zoospore._eager.tensor.initializers import defers
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore._formats import map_entries
from zoospore._formats.encryption import Cipher
from zoospore._formats.records import Deferred, Record, Records
from zoospore.train import _background, _maps, _sets, _slices
from zoospore.train._files import FORMATS, Opened, checkpoint_cipher, drafted, with_table, write_records
from zoospore.train._matching import by_prefix, check_fit
from zoospore.train._resuming import notes, origins

FileName = str | os.PathLike[str]
Choice = Callable[[str], bool]
Loaded = Parameter | str | list[map_entries.Array]

ASYNCHRONY = (False, True, "thread", "process")
_FLOAT32 = np.finfo(np.float32)


def needs_files(operator: str) -> None:
    staging.eager_only(f"{operator} uses a file")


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


def _record(name: Any, value: Any) -> Record:
    if map_entries.is_map(value):
        return value
    if not isinstance(name, str) or not isinstance(value, str | Tensor | int | float | Generator):
        raise TypeError(
            f"For 'save_checkpoint', expected a str name with a Tensor, number, str or Generator, "
            f"but {name!r} has a {type(value).__name__}."
        )
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ValueError(f"For 'save_checkpoint', {name!r} does not fit in 64 bits. Save it as a str.")
    if isinstance(value, float) and value and math.isfinite(value):
        # A float is stored as float32, unless that would make it 0 or infinite.
        fits = float(_FLOAT32.smallest_normal) <= abs(value) <= float(_FLOAT32.max)
        return np.array(value, np.float32 if fits else np.float64)
    if isinstance(value, Generator):
        return value.get_state().asnumpy()
    return value if isinstance(value, str) else Tensor(value).asnumpy()


def _records(
    chosen: Iterable[tuple[str, object]], appended: Mapping[str, object], others: Collection[str]
) -> Records:
    """An appended value may stand in for one of its name and size, such as an optimizer's `global_step`."""
    records = {name: _record(name, value) for name, value in chosen}
    for name, value in appended.items():
        record = _record(name, value)
        if name in others or (name in records and np.size(records[name]) != np.size(record)):
            raise ValueError(
                f"For 'save_checkpoint', 'append_dict' has the name {name!r}, so the value of that name "
                "would be lost. Choose another."
            )
        records[name] = record
    if not records and not others:
        raise ValueError("For 'save_checkpoint', there is nothing to save.")
    return records


def _write_later(path: Path, records: Records, note: str, cipher: Cipher | None) -> None:
    try:
        write_records(path, records, note, cipher)
    except Exception as error:
        error.add_note(f"The asynchronous save of {str(path)!r} failed.")
        raise


def _write_in_turn(
    path: Path,
    names: Sequence[str],
    records: Records,
    makers: Mapping[str, Callable[[], Record] | None],
    note: str,
    cipher: Cipher | None,
    in_background: bool,
) -> None:
    """For a model that may not fit in memory twice. Only the wait for the disk is left to the background."""
    made = {name: partial(records.__getitem__, name) for name in records} | dict(makers)
    ordered = Deferred({name: make for name in (*names, *records) if (make := made[name])})
    draft = ExitStack()

    def write() -> None:
        with ExitStack() as writing:
            writing.enter_context(drafted(path, ordered, note, cipher))
            if in_background:
                draft.push(writing.pop_all())

    try:
        _background.run(write, in_background=False)
    finally:
        _background.run(draft.close, in_background)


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
    """Writes Parameters to a file. A crash leaves the previous file as it was.

    Args:
        save_obj: a Cell, a dict of Tensors by name, or a list of Parameters or of dicts with "name" and
            "data".
        ckpt_file_name: a path in a folder that exists. The format's suffix is added if it lacks it.
        integrated_save: whether Parameters that are split among ranks are saved whole.
        async_save: if true, the values are copied and a thread writes them. The next save or load waits for
            it, and so does the end of the program.
        append_dict: further numbers, strings, Tensors or Generators by name, such as the epoch.
        enc_key, enc_mode: a key to encrypt the file with, and the cipher.
        choice_func: gets each name, and says whether to save it.
        crc_check: has no effect, as a CRC is always written.
        format: "ckpt" or "safetensors".
        remove_redundancy: whether a value that several ranks hold is written by one alone.
        incremental: whether a MapParameter gives only what has changed since the last save.

    Examples:
        >>> ms.save_checkpoint(nn.Dense(3, 2), "net.ckpt", append_dict={"epoch": 4})
        >>> list(ms.load_checkpoint("net.ckpt"))
        ['weight', 'bias', 'epoch']
    """
    needs_files("save_checkpoint")
    is_sparse = kwargs.pop("remove_redundancy", False) and groups.place().size > 1
    checks.one_of("save_checkpoint", "format", format, FORMATS)
    cipher = checkpoint_cipher("save_checkpoint", "enc", enc_key, enc_mode, format)
    checks.one_of("save_checkpoint", "async_save", async_save, ASYNCHRONY)
    incremental = kwargs.pop("incremental", False)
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
    if groups.job.is_simulated:
        warn_once("A dry run has no values, so it saves no checkpoint.")
        return
    name = os.fspath(ckpt_file_name)
    if os.path.isdir(name):
        raise IsADirectoryError(f"For 'save_checkpoint', {name!r} is a folder.")
    path = Path(name if name.lower().endswith(f".{format}") else f"{name}.{format}")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"For 'save_checkpoint', the folder of {str(path)!r} does not exist.")
    path = path.absolute()
    makers, table = _slices.to_save(chosen, path, integrated_save, is_sparse)
    plain = _maps.as_records([each for each in chosen if each[0] not in makers], incremental)
    records = _records(plain, append_dict or {}, makers)
    note = with_table(notes.encoded(origins.note_to_save(path, cipher, save_obj, chosen)), table)
    if makers:
        _write_in_turn(path, [name for name, _ in chosen], records, makers, note, cipher, bool(async_save))
    elif async_save:
        _background.run(partial(_write_later, path, copy.deepcopy(records), note, cipher), in_background=True)
    else:
        _background.run(partial(write_records, path, records, note, cipher), in_background=False)
    _maps.mark_saved(chosen)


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
    """Reads a checkpoint, and if `net` is given loads it into that too.

    Args:
        ckpt_file_name: the file. A folder with the ranks' files in `rank_N` stands for the newest checkpoint
            that all of them have saved.
        net, strict_load: as for `load_param_into_net`.
        filter_prefix, specify_prefix: names that start with one of the first are left out; if there are any
            of the second, only names that start with one are read.
        dec_key, dec_mode: the key and the cipher of an encrypted file.
        choice_func: gets each name, and says whether to read it.
        crc_check: has no effect, as a CRC is always verified.
        remove_redundancy: whether the ranks saved with that option, so that their other files are needed too.
        format: "ckpt" or "safetensors".

    Returns:
        A dict of Parameters and strings by name. A saved number comes as a Parameter.

    Examples:
        >>> ms.save_checkpoint(nn.Dense(2, 1, weight_init="ones"), "net.ckpt")
        >>> net = nn.Dense(2, 1)
        >>> values = ms.load_checkpoint("net.ckpt", net)
        >>> list(values), net.weight.tolist()
        (['weight', 'bias'], [[1.0, 1.0]])
    """
    needs_files("load_checkpoint")
    checks.one_of("load_checkpoint", "format", format, FORMATS)
    cipher = checkpoint_cipher("load_checkpoint", "dec", dec_key, dec_mode, format)
    _background.wait()
    # A name that was saved without the suffix is found under the same name.
    path, suffixed = Path(ckpt_file_name), Path(f"{ckpt_file_name}.{format}")
    path = suffixed if suffixed.is_file() and not path.is_file() else path
    values = _values(
        path, format, cipher, _choice(filter_prefix, specify_prefix, choice_func), remove_redundancy
    )
    return _loaded(values, ckpt_file_name, net, strict_load)


def _choice(
    filter_prefix: str | Iterable[str] | None,
    specify_prefix: str | Iterable[str] | None,
    choice_func: Choice | None,
) -> Choice:
    wanted, unwanted = _prefixes(specify_prefix) or ("",), _prefixes(filter_prefix)
    return lambda name: (
        name.startswith(wanted)
        and not name.startswith(unwanted)
        and (choice_func is None or choice_func(name))
    )


def loaded_value(name: str, records: Mapping[str, Record]) -> Loaded:
    """Where Parameters are lazy, a large one is read when it is used."""
    if arrays := _maps.as_arrays(record := records[name]):
        return arrays
    waiting = _slices.deferred(name, record, records) if defers() else None
    return as_parameter(name, record) if waiting is None else waiting


def _values(
    path: Path, format: str, cipher: Cipher | None, is_chosen: Choice, is_sparse: bool = False
) -> dict[str, Loaded]:
    opening, (rank, size, *_) = partial(Opened, format=format, cipher=cipher), groups.place()
    is_set = _sets.has_ranks(path)
    if (opened := _sets.newest_whole(path, opening) if is_set else opening(path)) is None:
        raise ValueError(f"For 'load_checkpoint', {str(path)!r} has no checkpoint that every rank has saved.")
    values: dict[str, Loaded] = {}
    if table := _sets.table_of(opened):
        stored = _sets.Set(opened, table, opening)
        if not is_set and (table.rank, table.size) == (rank, size):
            values |= _slices.own_slices(stored, is_chosen)
        elif is_set or is_sparse:
            values, opened = {**_slices.wholes_of(stored, is_chosen)}, stored.file(rank % table.size)
    values |= {name: loaded_value(name, opened) for name in opened if name not in values and is_chosen(name)}
    if table:
        _slices.mark_regions(values, table)
    origins.mark_read(values.values(), origins.Stored(opened.path, opened.note))
    return values


def _loaded(
    values: dict[str, Loaded], file: FileName, net: Cell | None, strict_load: bool
) -> dict[str, Loaded]:
    if not values:
        raise ValueError(f"For 'load_checkpoint', nothing in {os.fspath(file)!r} passes the filters.")
    if net is not None:
        load_param_into_net(net, values, strict_load)
    return values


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
    """`load_checkpoint` for all `.ckpt` files of a folder as one. A later file updates the earlier ones."""
    operator = "load_segmented_checkpoints"
    needs_files(operator)
    cipher = checkpoint_cipher(operator, "dec", dec_key, dec_mode, "ckpt")
    if not isinstance(ckpt_file_dir, str | os.PathLike):
        raise TypeError(f"For '{operator}', 'ckpt_file_dir' must be a str, but got {ckpt_file_dir!r}.")
    _background.wait()
    if not (paths := sorted(Path(ckpt_file_dir).glob("*.ckpt"))):
        raise ValueError(f"For '{operator}', {os.fspath(ckpt_file_dir)!r} is not a folder with .ckpt files.")
    is_chosen = _choice(filter_prefix, specify_prefix, choice_func)
    values = {
        name: value for path in paths for name, value in _values(path, "ckpt", cipher, is_chosen).items()
    }
    return _loaded(values, ckpt_file_dir, net, strict_load)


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
    needs_files("load_checkpoint_async")
    cipher = checkpoint_cipher("load_checkpoint_async", "dec", dec_key, dec_mode, "ckpt")
    _background.wait()
    reader = ThreadPoolExecutor(1)
    is_chosen = _choice(filter_prefix, specify_prefix, choice_func)
    values = reader.submit(_values, Path(ckpt_file_name).absolute(), "ckpt", cipher, is_chosen)
    reader.shutdown(wait=False)
    return PendingCheckpoint(cache(lambda: _loaded(values.result(), ckpt_file_name, net, strict_load)))


def get_ckpt_path_with_strategy(cur_ckpt_path: str, cur_strategy_path: str) -> str | None:
    """The path if the file exists, else None: in one process no other rank holds a copy of it."""
    return cur_ckpt_path if os.path.isfile(cur_ckpt_path) else None


def _replace_data(parameter: Parameter, value: Tensor) -> None:
    """As `set_data`, but the old values are let go before the new ones take up memory."""
    if not _slices.load(parameter, value):
        source = value._data.detach().reshape(parameter.shape)
        parameter._data = torch.empty_like(
            lazy_data.stand_in(parameter), memory_format=torch.contiguous_format
        )
        parameter._data.copy_(source)


def load_param_into_net(
    net: Cell, parameter_dict: Mapping[str, Any], strict_load: bool = False, remove_redundancy: bool = False
) -> tuple[list[str], list[str]]:
    """Copies values into the Parameters of the same names. If one does not fit, nothing is changed.

    A Parameter that gets nothing keeps its values, with a warning. An optimizer's state brings back the run's
    random streams, unless the program has set another seed.

    Args:
        net: a Cell, which may be an optimizer.
        parameter_dict: Parameters by name, as `load_checkpoint` gives them.
        strict_load: unless it is true, a name also matches under a prefix (never an optimizer's), and floats
            are cast.
        remove_redundancy: with several ranks, whether a Parameter that gets nothing is an error.

    Returns:
        A list of the network's names that got nothing, and one of the dict's names that the network lacks.

    Examples:
        >>> values = nn.Dense(2, 1).parameters_dict()
        >>> ms.load_param_into_net(nn.Dense(2, 1, has_bias=False), values)
        ([], ['bias'])
    """
    needs_files("load_param_into_net")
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
    dense, maps = _maps.paired([p for p in parameters if p.name in sources], parameter_dict, sources)
    pairs = [(p, parameter_dict[sources[p.name]]) for p in dense]
    if remove_redundancy and groups.place().size > 1 and (absent := sorted(names - set(sources))):
        raise ValueError(
            f"For 'load_param_into_net', no rank is known to have {absent[0]!r}. Join MindSpore's files with "
            "unified_safetensors, and load those with load_distributed_checkpoint. Nothing was loaded."
        )
    for parameter, value in pairs:
        _slices.check_region(parameter, value)
        check_fit(parameter, value, strict_load)
    for parameter, value in pairs:
        _replace_data(parameter, value)
    for table, data in maps:
        table.import_data(data)
    origins.mark_loaded(net, [(parameter, parameter_dict[sources[parameter.name]]) for parameter, _ in pairs])
    missing = [parameter.name for parameter in parameters if parameter.name not in sources]
    if missing:
        warn_once(f"{len(missing)} of {len(parameters)} Parameters were not loaded, such as {missing[0]!r}.")
    return missing, spare
