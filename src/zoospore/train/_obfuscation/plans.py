"""What an obfuscation does, from `obf_config` or from the older `target_modules`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from string import Template
from typing import NamedTuple, TypeAlias, cast

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore.nn._layers.containers import CellList

Entry: TypeAlias = Mapping[str, object]
Config: TypeAlias = Mapping[str, Sequence[Entry]]
_SECTIONS = ("obf_metadata_config", "weight_obf_config", "network_obf_config")
METADATA = "obf_metadata"


class Secret(NamedTuple):
    name: str
    shape: tuple[int, ...]
    is_permutation: bool
    is_returned: bool
    is_inverted: bool


class Operation(NamedTuple):
    name: str
    x: str
    y: str
    transposes_x: bool = False
    transposes_y: bool = False


class Plan(NamedTuple):
    secrets: list[Secret]
    #: What is done to a weight, by its name; and to the output of a layer, by its path.
    weights: dict[str, list[Operation]]
    outputs: dict[str, list[Operation]]


def _text(entry: Entry, key: str, layer: int | None, default: str | None = None) -> str:
    if not isinstance(value := entry.get(key, default), str):
        raise TypeError(f"In 'obf_config', {key!r} must be a str, but got {value!r}.")
    return value if layer is None else Template(value).safe_substitute(layer=layer)


def _dotted(*paths: str) -> str:
    return ".".join(part for path in paths for part in path.split("/") if part)


def _entries(owner: Mapping[str, object], key: str) -> list[Entry]:
    if not isinstance(found := owner.get(key, []), list) or not all(isinstance(x, Mapping) for x in found):
        raise TypeError(f"In 'obf_config', {key!r} must be a list of dicts.")
    return found


def _by_layer(config: Config, section: str) -> Iterator[tuple[Entry, int | None]]:
    for entry in _entries(config, section):
        yield from (
            (entry, layer) for layer in checks.integers("obf_config", "layers", entry.get("layers") or ())
        )
        if not entry.get("layers"):
            yield entry, None


def _operations(entry: Entry, key: str, layer: int | None, names: Sequence[str]) -> list[Operation]:
    return [
        Operation(
            checks.one_of("obf_config", f"a name in {key}", _text(each, "name", layer), names),
            _text(each, "input_x", layer),
            _text(each, "input_y", layer, ""),
            bool(each.get("transpose_a")),
            bool(each.get("transpose_b")),
        )
        for each in _entries(entry, key)
    ]


def _from_config(config: Config) -> Plan:
    if not isinstance(config, Mapping) or not config:
        raise TypeError(f"'obf_config' must be a dict with the lists {list(_SECTIONS)}.")
    for section in config:
        checks.one_of("obf_config", "a key", section, _SECTIONS)
    plan = Plan([], {}, {})
    for entry, layer in _by_layer(config, "obf_metadata_config"):
        shape = checks.integers("obf_config", "shape", entry.get("shape"), 1)
        kind = checks.one_of("obf_config", "type", entry.get("type", "rearrange"), ("random", "rearrange"))
        undo = checks.one_of("obf_config", "metadata_op", entry.get("metadata_op"), (None, "invert"))
        flags = kind == "rearrange", bool(entry.get("save_metadata")), undo is not None
        plan.secrets.append(Secret(_text(entry, "name", layer), shape, *flags))
    for entry, layer in _by_layer(config, "weight_obf_config"):
        # "permuate" is MindSpore's spelling.
        operations = _operations(entry, "weight_obf_ops", layer, ("mul", "matmul", "permuate"))
        plan.weights.setdefault(_dotted(_text(entry, "target", layer)), []).extend(operations)
    for entry, layer in _by_layer(config, "network_obf_config"):
        path = _dotted(_text(entry, "module", layer), _text(entry, "target", layer))
        plan.outputs.setdefault(path, []).extend(_operations(entry, "insert_ops", layer, ("mul", "matmul")))
    return plan


def _modules(cell: Cell, names: Sequence[str], path: str = "") -> Iterator[tuple[str, Cell]]:
    """The Cells at a path. A list on the way stands for each of its members."""
    if isinstance(cell, CellList):
        for key, member in cell._cells.items():
            yield from _modules(member, names, f"{path}/{key}")
    elif not names:
        yield path, cell
    elif (child := cell._cells.get(names[0])) is None:
        raise ValueError(f"In 'target_modules', {type(cell).__name__} has no child {names[0]!r}.")
    else:
        yield from _modules(child, names[1:], f"{path}/{names[0]}")


def _from_targets(network: Cell, targets: object) -> Plan:
    if not isinstance(targets, list) or not all(isinstance(each, str) for each in targets):
        raise TypeError(f"Give an 'obf_config', or 'target_modules' as a list of strings, not {targets!r}.")
    given = cast(list[str], targets)
    patterns = r"[\w/]*", r"[\w|]+", r"obfuscate_layers:(all|\d+)"
    if len(given) not in (2, 3) or not all(map(re.fullmatch, patterns, given)):
        raise ValueError(
            f"'target_modules' must be like ['a/b', 'c|d', 'obfuscate_layers:all'], not {given}."
        )
    count = given[-1].rpartition(":")[2] if len(given) == 3 else "all"
    modules = list(_modules(network, [name for name in given[0].split("/") if name]))
    plan = Plan([], {}, {})
    for at, (path, module) in enumerate(modules if count == "all" else modules[: int(count)]):
        name = f"{METADATA}_{at}" if len(given) == 3 else METADATA
        if all(secret.name != name for secret in plan.secrets):
            plan.secrets.append(Secret(name, (1,), False, True, True))
        for target in given[1].split("|"):
            if (layer := module._cells.get(target)) is None or not hasattr(layer, "weight"):
                raise ValueError(f"In 'target_modules', {type(module).__name__} has no layer {target!r}.")
            scaling = plan.outputs[_dotted(path, target)] = [Operation("mul", "weight", name)]
            weights = (getattr(layer, attribute, None) for attribute in ("weight", "bias"))
            plan.weights.update({weight.name: scaling for weight in weights if weight is not None})
    return plan


def plan_for(network: Cell, target_modules: Sequence[str] | None, obf_config: Config | None) -> Plan:
    if not isinstance(network, Cell):
        raise TypeError(f"The network to obfuscate must be a Cell, but got {type(network).__name__}.")
    return _from_targets(network, target_modules) if obf_config is None else _from_config(obf_config)
