"""Map tensors in checkpoints. A loaded one is a list of three arrays, as `import_data` takes it."""

from collections.abc import Mapping, Sequence
from typing import TypeGuard

import numpy as np

from zoospore._eager.tensor.parameter import Parameter
from zoospore._extensions.maps.parameter import MapParameter
from zoospore._formats import map_entries
from zoospore._formats.map_entries import Array

Named = Sequence[tuple[str, object]]


def _is_loaded(value: object) -> TypeGuard[list[Array]]:
    return isinstance(value, list) and len(value) == 3 and all(isinstance(x, np.ndarray) for x in value)


def _as_record(value: object, incremental: bool) -> object:
    data = list(value._exported(incremental)) if isinstance(value, MapParameter) else value
    return map_entries.joined(*data) if _is_loaded(data) else value


def as_records(values: Named, incremental: bool) -> Named:
    """The values, with a record in the place of each map tensor."""
    return [(name, _as_record(value, incremental)) for name, value in values]


def as_arrays(record: object) -> list[Array] | None:
    """None unless it is a map tensor's."""
    return list(map_entries.split(record)) if map_entries.is_map(record) else None


def mark_saved(values: Named) -> None:
    """The next increment starts here. After a save that failed, it still has all the changes."""
    for _, value in values:
        if isinstance(value, MapParameter):
            value._table.mark_exported()


def _data_for(parameter: MapParameter, value: object) -> list[Array]:
    data = list(value._exported(incremental=False)) if isinstance(value, MapParameter) else value
    if not _is_loaded(data):
        raise TypeError(
            f"For 'load_param_into_net', the MapParameter {parameter.name!r} is given a "
            f"{type(value).__name__}. Nothing was loaded."
        )
    parameter._checked(data)
    return data


def paired(
    parameters: Sequence[Parameter], values: Mapping[str, object], sources: Mapping[str, str]
) -> tuple[list[Parameter], list[tuple[MapParameter, list[Array]]]]:
    """The dense Parameters; and each MapParameter with its data, which is known to fit it."""
    maps = [(p, _data_for(p, values[sources[p.name]])) for p in parameters if isinstance(p, MapParameter)]
    return [p for p in parameters if not isinstance(p, MapParameter)], maps
