"""MindSpore's strategy files, as protobuf or JSON, and its files of communication groups."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from zoospore._formats import protobuf
from zoospore._formats.records import Damaged

_MESSAGES = {
    "ParallelStrategyMap": {
        1: "uint32 current_stage",
        2: "*ParallelStrategyItem parallel_strategy_item",
        3: "*ParallelLayoutItem parallel_layout_item",
    },
    "ParallelStrategyItem": {1: "string node_name", 2: "ParallelStrategys parallel_strategys"},
    "ParallelStrategys": {1: "uint32 stage", 2: "*Integers parallel_strategy"},
    "ParallelLayoutItem": {1: "string param_name", 2: "ParallelLayouts parallel_layouts"},
    "ParallelLayouts": {
        1: "*Integers dev_matrix",
        2: "*Integers tensor_map",
        3: "*Integers param_split_shape",
        4: "*Integers indices_offset",
        5: "int32 field",
        6: "int32 opt_weight_shard_step",
        7: "int32 opt_weight_shard_size",
    },
    "ParallelGroupMap": {2: "Integers ckpt_restore_rank_list"},
    # MindSpore has six such messages, of three integer types that are all encoded alike.
    "Integers": {1: "*int64 dim"},
}
_LISTS = ("dev_matrix", "tensor_map", "param_split_shape", "indices_offset")
_NUMBERS = ("field", "opt_weight_shard_step", "opt_weight_shard_size")


@cache
def _message_class(name: str) -> Any:
    return protobuf.message_class("mindspore.straspb", _MESSAGES, name)


def new(current_stage: int) -> Any:
    return _message_class("ParallelStrategyMap")(current_stage=current_stage)


def _content(path: Path) -> bytes:
    if not path.is_file():
        raise Damaged("there is no such file")
    return path.read_bytes()


def _parsed(content: bytes, name: str, required: str) -> Any:
    from google.protobuf.message import DecodeError

    try:
        message = _message_class(name).FromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise Damaged("it is truncated or of another format") from None
    if not message.HasField(required):
        raise Damaged("it is empty or of another format")
    return message


def _from_json(document: Any) -> Any:
    strategy = new(document.get("current_stage", 0))
    for name, entry in document.get("parallel_strategy_item", {}).items():
        operator = strategy.parallel_strategy_item.add(node_name=name).parallel_strategys
        operator.stage = entry["stage"]
        for cuts in entry.get("parallel_strategy", ()):
            operator.parallel_strategy.add(dim=cuts)
    for name, entry in document["parallel_layout_item"].items():
        lists = {key: entry.get(key) or [] for key in _LISTS}
        nested = any(isinstance(axes, list) for axes in entry["tensor_map"])
        fields: dict[str, Any] = {key: [{"dim": values}] for key, values in lists.items()}
        if nested:
            fields["tensor_map"] = [{"dim": a if isinstance(a, list) else [a]} for a in lists["tensor_map"]]
        fields |= {key: entry.get(key, 0) for key in _NUMBERS}
        strategy.parallel_layout_item.add(param_name=name, parallel_layouts=fields)
    return strategy


def _as_lists(messages: Any) -> list[Any]:
    """The integers of a single message, or a list of them for each of several."""
    lists = [list(message.dim) for message in messages]
    return lists[0] if len(lists) == 1 else lists


def _to_json(strategy: Any) -> dict[str, Any]:
    operators = {
        item.node_name: {
            "stage": item.parallel_strategys.stage,
            "parallel_strategy": [list(cuts.dim) for cuts in item.parallel_strategys.parallel_strategy],
        }
        for item in strategy.parallel_strategy_item
    }
    layouts = {
        item.param_name: {key: _as_lists(getattr(item.parallel_layouts, key)) for key in _LISTS}
        | {key: getattr(item.parallel_layouts, key) for key in _NUMBERS}
        for item in strategy.parallel_layout_item
    }
    return {
        "current_stage": strategy.current_stage,
        "parallel_strategy_item": operators,
        "parallel_layout_item": layouts,
    }


def read(path: Path) -> Any:
    """The file's `ParallelStrategyMap`. The content tells the format, whatever the suffix."""
    content = _content(path)
    if content.lstrip().startswith(b"{"):
        try:
            strategy = _from_json(json.loads(content))
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise Damaged(f"its JSON is truncated or describes no strategy ({error!r})") from None
    else:
        strategy = _parsed(content, "ParallelStrategyMap", "current_stage")
    if not strategy.parallel_layout_item:
        raise Damaged("it holds no parameter's layout")
    if not all(isinstance(item.param_name, str) for item in strategy.parallel_layout_item):
        raise Damaged("a name in it is not valid text")
    return strategy


def encoded(strategy: Any, as_json: bool) -> bytes:
    return json.dumps(_to_json(strategy)).encode() if as_json else bytes(strategy.SerializeToString())


def read_restore_ranks(path: Path) -> list[int]:
    groups = _parsed(_content(path), "ParallelGroupMap", "ckpt_restore_rank_list")
    if not groups.ckpt_restore_rank_list.dim:
        raise Damaged("it lists no rank")
    return list(groups.ckpt_restore_rank_list.dim)


def encoded_restore_ranks(ranks: list[int]) -> bytes:
    return bytes(
        _message_class("ParallelGroupMap")(ckpt_restore_rank_list={"dim": ranks}).SerializeToString()
    )
