"""Gives each Parameter its part of the values that rank 0 has, or would draw, without the whole anywhere."""

import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import torch

from zoospore._core import lazy_data
from zoospore._core.holder import PAYLOAD_SLOT, Holder
from zoospore._distributed import groups, slices, transport
from zoospore._distributed.layouts import Split, split_of
from zoospore._eager.operators.comm import replicas
from zoospore._graph.ir.graph import Value

#: The holders of each captured input.
Held = Mapping[Value, Sequence[Holder]]
_MADE, _DRAWN, _STORED, _FILLED = range(4)
_KEY_WORDS = 4
#: The Parameters of each graph that was split, by id.
_graphs: list[weakref.WeakValueDictionary[int, Holder]] = []


def companions_of(parameters: Iterable[Holder]) -> list[Holder]:
    """The Parameters of all split graphs that use one of these, such as an optimizer's."""
    ids = set(map(id, parameters))
    return [
        *{key: each for graph in _graphs if not ids.isdisjoint(graph) for key, each in graph.items()}.values()
    ]


def _description(holder: Holder) -> list[int]:
    if (source := lazy_data.source_of(holder)) is None:
        return [_MADE] + [0] * _KEY_WORDS
    return [
        _STORED if source.is_stored else _DRAWN if source.key else _FILLED,
        *(source.key or [0] * _KEY_WORDS),
    ]


def _agree_on_sources(holders: Sequence[Holder]) -> list[bool]:
    """Whether every rank can make each one's values itself. For those it draws, it takes rank 0's key."""
    own = torch.tensor([*map(_description, holders)], device="cpu").reshape(-1, 1 + _KEY_WORDS)
    first = transport.broadcast(own, 0, groups.WORLD)
    differs = transport.all_reduce((own[:, 0] != first[:, 0]).long(), "max", groups.WORLD).tolist()
    agreed = [kind != _MADE and not other for (kind, *_), other in zip(first.tolist(), differs, strict=True)]
    for holder, (_, *key), is_agreed in zip(holders, first.tolist(), agreed, strict=True):
        if is_agreed and (source := lazy_data.source_of(holder)) and source.key:
            lazy_data.defer(holder, replace(source, key=tuple(key)), lazy_data.stand_in(holder).device)
    return agreed


def _take_part(holders: Sequence[Holder], split: Split) -> None:
    first = holders[0]
    payload: torch.Tensor = PAYLOAD_SLOT.__get__(first)
    if (old := split_of(first)) is not None:
        if old == split:
            return
        part = split.mine(old.gathered(first._stored.detach()))
    elif (source := lazy_data.source_of(first)) is not None:
        part = split.read(source).to(payload.device)
    else:
        part = split.mine(payload.detach())
    for holder in holders:
        slices.hold(holder, split, part)


def adopt(held: Held, splits: Mapping[Value, Split], from_first_rank: bool) -> None:
    """With `from_first_rank`, whole weights and random streams start from its values, for any seeds."""
    state = {id(holder): holder for group in held.values() for holder in group if holder._is_state}
    _graphs[:] = [
        *(graph for graph in _graphs if not state.keys() >= set(graph)),
        weakref.WeakValueDictionary(state),
    ]
    whole = [value for value, group in held.items() if group[0]._is_state and not split_of(group[0])]
    if from_first_rank:
        agreed = _agree_on_sources([held[value][0] for value in whole])
        made = [value for value, is_agreed in zip(whole, agreed, strict=True) if not is_agreed]
        replicas.copy_from(0, [held[value][0] for value in made if value not in splits], None)
        for value in (value for value in made if value in splits):
            replicas.copy_from(0, held[value][:1], None)
            _take_part(held[value], splits[value])
    for value, group in held.items():
        if value in splits:
            _take_part(group, splits[value])
