"""A loop over layers, of which only some have a break. Each run of the others is one graph."""

from __future__ import annotations

import ast
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from types import CellType
from typing import cast

from zoospore._core import staging
from zoospore._jit.breaks.generation import ITEMS
from zoospore._jit.breaks.outline import Statement
from zoospore._jit.breaks.pieces import Piece
from zoospore._jit.breaks.stops import Progress, Stop
from zoospore._jit.frontend import policy
from zoospore._jit.frontend.locations import VIEWS, same
from zoospore._jit.frontend.session import Session
from zoospore._jit.frontend.tracer import Failure
from zoospore._jit.rewrite.syntax import load

Items = tuple[object, ...]
#: A longer range would be slow to unroll.
_LONGEST_RANGE = 256
#: After so many iterations with a break, the others are taken to have one too.
_MOST_IN_A_ROW = 3
_EMPTY: tuple[Iterable[object], ...] = ((), [], range(0), {}.values(), {}.items(), OrderedDict())
_INERT = (tuple, list, *VIEWS, *(type(iter(each)) for each in _EMPTY))


def can_group(statement: Statement) -> bool:
    """Whether it is a `for` statement that always goes through all its items."""
    if not isinstance(node := statement.node, ast.For) or node.orelse or statement.needs_the_frame:
        return False
    sources = node.iter.args if isinstance(node.iter, ast.Call) else [node.iter]
    # The body might advance or change what the loop goes through.
    if any(isinstance(each, ast.Name) and each.id in statement.needs_in_each_iteration for each in sources):
        return False
    return not statement.jumps and not any(ast.Break in each.jumps for each in statement.blocks[0])


def _is_inert(iterable: object) -> bool:
    """Whether nobody can tell when its items are taken."""
    kind = type(iterable)
    if isinstance(iterable, range):
        return len(iterable[: _LONGEST_RANGE + 1]) <= _LONGEST_RANGE
    if kind in (enumerate, zip):
        return all(_is_inert(each) for each in iterable.__reduce__()[1] if isinstance(each, Iterator))
    return kind in _INERT or (_is_layer(iterable) and policy.is_ours(kind))


def _is_layer(item: object) -> bool:
    return any(map(_is_layer, item)) if type(item) is tuple else hasattr(type(item), "construct")


def _can_be_kept(item: object) -> bool:
    return type(item) is int or _is_layer(item)


def is_over_layers(iterable: Iterable[object]) -> bool:
    """Or over a range, which may index them. Such a list is taken not to change during its loop."""
    if not _is_inert(iterable):
        return False
    if type(iterable) in (range, enumerate, zip):
        return True
    return not isinstance(iterable, Iterator) and any(map(_is_layer, iterable))


class Iterations(Piece):
    """The loop over some of its items. A position is that of an item."""

    items: Items = ()

    def items_for(self, progress: Progress) -> Callable[..., object]:
        def each_item() -> Iterator[object]:
            cast(Session, staging.state.tracer).watcher.reach(self.items)
            for position, item in enumerate(self.items):
                progress.iteration = position
                yield item
            progress.iteration = None

        return each_item

    def placed(self, failure: Failure, progress: Progress) -> Stop:
        node, (file, line) = self.statements[0].node, failure.location
        is_in_body = file == self.code.co_filename and node.lineno <= line <= (node.end_lineno or 0)
        if progress.iteration is None or is_in_body:
            return Stop(**vars(failure), is_quiet=True)
        return Stop(**vars(failure), position=progress.iteration)


class Loop:
    """`make` gives a new piece for a statement."""

    def __init__(self, statement: Statement, make: Callable[[Statement], Iterations]) -> None:
        node = cast(ast.For, statement.node)
        over_items = ast.For(node.target, ast.Call(load(ITEMS), [], []), node.body, [])
        needs = statement.needs_in_each_iteration
        self._statement = replace(
            statement, node=ast.copy_location(over_items, node), needs=needs, live=statement.live | needs
        )
        self._make = make
        self._items: Items | None = None
        #: The piece that begins at each item, by its position; None for an iteration that has a break.
        self._pieces: dict[int, Iterations | None] = {}
        #: False once it is known that no iterations can be grouped.
        self.is_useful = True

    def remaining(self, iterable: Iterable[object], cells: Sequence[CellType]) -> Iterator[object]:
        """Runs the iterations that it can, and yields the items of the others, all in order."""
        items, at = tuple(iterable), 0
        self._items = self._items or items
        self.is_useful &= all(map(_can_be_kept, items[:1])) and same(items, self._items)
        while at < len(items):
            if not (done := self.is_useful and self._run(items, at, cells)):
                yield items[at]
            at += done or 1

    def _piece(self, items: Items) -> Iterations:
        piece = self._make(self._statement)
        piece.items = items
        return piece

    def _run(self, items: Items, at: int, cells: Sequence[CellType]) -> int:
        """How many iterations it has run, from this one on."""
        if at not in self._pieces:
            self._pieces[at] = self._piece(items[at:])
        if (piece := self._pieces[at]) is None:
            return 0
        if not isinstance(outcome := piece.run(cells), Failure):
            return len(piece.items)
        if not isinstance(outcome, Stop) or outcome.raised:
            return 0
        # The statements of an iteration find its break again, and say where it is.
        start = at + outcome.position
        if outcome.position:
            self._pieces[at] = self._piece(piece.items[: outcome.position])
        self._pieces |= dict.fromkeys(range(start, start + (len(piece.items) if outcome.is_for_all else 1)))
        are_all_broken = all(self._pieces.get(start - back, 0) is None for back in range(_MOST_IN_A_ROW))
        self.is_useful &= outcome.is_for_all or not (outcome.is_quiet or are_all_broken)
        return self.is_useful and self._run(items, at, cells)
