"""Parameters that are split among the ranks, or whose values are still to be made, in checkpoints."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from zoospore._core import lazy_data
from zoospore._core.conversion import share, to_numpy
from zoospore._core.lazy_data import Source
from zoospore._distributed import groups, slices
from zoospore._distributed.layouts import Split, split_of
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions.maps.parameter import MapParameter
from zoospore._formats.records import Record
from zoospore.train import _sets

#: How long a rank waits for the others to begin a checkpoint that needs them all.
_PATIENCE_SECONDS = 600
#: A tensor that is smaller than this is loaded at once.
_LEAST_DEFERRED_BYTES = 2**12


class _Meetings:
    count = 0


def _meet() -> None:
    """Ranks that are not saving would take the gathering for an exchange of their own, or never answer."""
    world, end = groups.connected("save_checkpoint", None), time.monotonic() + _PATIENCE_SECONDS
    _Meetings.count += 1
    arrived = world.store.add(key := f"checkpoint {_Meetings.count}", 1)
    while arrived < world.size:
        if time.monotonic() > end:
            raise RuntimeError(
                f"For 'save_checkpoint', only {arrived} of {world.size} ranks have called it. All have to, "
                "since they each hold a slice of some Parameters; or else pass integrated_save=False."
            )
        time.sleep(0.01)
        arrived = world.store.add(key, 0)


def _values(parameter: Parameter, gathers: bool) -> Record:
    if source := lazy_data.source_of(parameter):
        return to_numpy(source.part())
    split, payload = split_of(parameter), parameter._data.detach()
    return to_numpy(split.gathered(payload) if split and gathers else payload)


def to_save(
    values: Iterable[tuple[str, object]], path: Path, gathers: bool, is_sparse: bool
) -> tuple[dict[str, Callable[[], Record] | None], str]:
    """What makes the record of each such Parameter, or None if it is another rank's; and the set's table."""
    parameters = {
        name: value
        for name, value in values
        if isinstance(value, Parameter) and not isinstance(value, MapParameter)
    }
    splits = {name: split for name, value in parameters.items() if (split := split_of(value))}
    special = [name for name, value in parameters.items() if name in splits or lazy_data.source_of(value)]
    if gathers and not is_sparse:
        if splits and groups.place().size > 1:
            _meet()
        return {name: partial(_values, parameters[name], True) for name in special}, ""
    if is_sparse:
        splits = {name: Split(each.shape, ((),) * each.ndim) for name, each in parameters.items()} | splits
    dtypes = {name: lazy_data.stand_in(parameters[name]).dtype for name in splits}
    table = _sets.new_table(path, splits, dtypes, is_sparse) if splits else None
    others = {name for name in splits if table and table.saver(name, table.rank) != table.rank}
    makers = {name: partial(_values, parameters[name], False) for name in (*special, *splits)}
    return {
        name: None if name in others else make for name, make in makers.items()
    }, table.encoded() if table else ""


def _named(name: str) -> Parameter:
    parameter = Parameter(0)
    parameter.name = name
    return parameter


def deferred(name: str, record: Record, records: Mapping[str, Record]) -> Parameter | None:
    """A Parameter that reads a large tensor again when it is used, and keeps only what the rank needs."""
    if not isinstance(record, np.ndarray) or record.nbytes < _LEAST_DEFERRED_BYTES:
        return None

    def read(_: lazy_data.Key, region: lazy_data.Region) -> torch.Tensor:
        whole = share(np.asarray(records[name]))
        return (
            whole
            if (part := whole[region]).shape == whole.shape
            else part.clone(memory_format=torch.contiguous_format)
        )

    return lazy_data.defer(_named(name), Source(record.shape, share(record).dtype, read, is_stored=True))


def wholes_of(stored: _sets.Set, is_chosen: Callable[[str], bool]) -> dict[str, Parameter]:
    """The set's split tensors, each of which is put together when it is used."""
    return {
        name: lazy_data.defer(_named(name), stored.source(name))
        for name in filter(is_chosen, stored.table.splits)
    }


def own_slices(stored: _sets.Set, is_chosen: Callable[[str], bool]) -> dict[str, Parameter]:
    """The same for the rank that saved the file, each with its split. Those of other stages are empty."""
    found = {}
    for name in filter(is_chosen, stored.table.splits):
        split, whole = stored.table.splits[name], stored.source(name)
        part = replace(whole, shape=split.part_shape, read=partial(_region_of_part, split, whole))
        found[name] = lazy_data.defer(_named(name), part)
        vars(found[name]).update({"_split": split, "sliced": True} if any(split.spec) or split.stage else {})
    return found


def _region_of_part(split: Split, whole: Source, _: lazy_data.Key, region: lazy_data.Region) -> torch.Tensor:
    return split.read(whole)[region].contiguous()


def mark_regions(values: Mapping[str, object], table: _sets.Table) -> None:
    """Notes on the slices of a file which part of its tensor each is."""
    for name in table.splits.keys() & values.keys():
        if isinstance(value := values[name], Parameter) and value.shape != table.splits[name].shape:
            vars(value)["_region"] = table.splits[name].region(table.rank)


def check_region(parameter: Parameter, value: object) -> None:
    """Another rank's slice may well have the right shape."""
    region = vars(value).get("_region") if isinstance(value, Parameter) and not split_of(value) else None
    if region and (split := split_of(parameter)) and region != split.region(groups.place().rank):
        raise RuntimeError(
            f"For 'load_param_into_net', the checkpoint has another rank's slice of {parameter.name!r}. Give "
            "load_checkpoint this rank's file, or the folder of all of them. Nothing was loaded."
        )


def load(parameter: Parameter, value: Tensor) -> bool:
    """Loads what is a slice on either side, or has yet to be read. False for anything else."""
    given, own, like = split_of(value), split_of(parameter), lazy_data.stand_in(parameter)
    if given is not None and given.shape == (own.shape if own else parameter.shape):
        part = source.part() if (source := lazy_data.source_of(value)) else value._data.detach().clone()
        slices.hold(parameter, given, part.to(like.device, like.dtype))
    elif value.shape == (own.shape if own else parameter.shape) and (own or lazy_data.source_of(value)):
        parameter.set_data(value)
    else:
        return False
    return True
