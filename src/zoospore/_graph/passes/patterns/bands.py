"""Masks that hide only the scores outside a band around the diagonal, as a causal one does.

One that is made from symbolic sizes is read at the hints, and a guard reads it again for each new size.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast

from zoospore._core.composites.attention import UNLIMITED
from zoospore._core.torch_private import without_dispatch_modes
from zoospore._graph.ir.graph import Value
from zoospore._graph.passes.patterns.chains import Kind, Step
from zoospore._graph.passes.patterns.constants import at_sizes, diagonals
from zoospore._graph.sizes.assumptions import map_symbolic
from zoospore._graph.sizes.expressions import decided, hint, is_surely

#: Gives the number that a symbolic one stands for.
_Sizes = Callable[[int], int]


class Band(NamedTuple):
    #: The reach before and after a query.
    before: int
    after: int
    #: To be called if the band takes the mask's place.
    guard: Callable[[], object]


def _reach(step: Step, highest: float, sizes: _Sizes) -> tuple[int, int] | None:
    """The lowest and the highest diagonal that the step leaves as they are."""
    rows, columns = map_symbolic(sizes, step.shape[-2:])
    if (known := diagonals(at_sizes(cast(Value, step.operand), sizes), rows, columns)) is None:
        return None
    known = known.expand(rows + columns - 1)
    if step.fills:
        seen = known if step.kind is Kind.FILL_UNLESS else ~known
        hides = step.number <= highest
    else:
        seen = known == 0
        hides = bool((known[~seen].double() * step.number <= highest).all())
    reach = (seen.nonzero().flatten() - (rows - 1)).tolist()
    if not (hides and reach and reach[-1] - reach[0] + 1 == len(reach)):
        return None
    # Every query has to see a key.
    return None if reach[-1] < 0 or reach[0] > columns - rows else (reach[0], reach[-1])


def _is_band(step: Step, highest: float, symbolic: list[int], before: int, after: int, *numbers: int) -> bool:
    sizes = dict(zip(symbolic, numbers, strict=True)).__getitem__
    rows, columns = map_symbolic(sizes, step.shape[-2:])
    with without_dispatch_modes():
        return _reach(step, highest, sizes) == (max(-before, 1 - rows), min(after, columns - 1))


def band_of(step: Step, highest: float) -> Band | None:
    """None unless the step only takes the scores outside a band to `highest` or less."""
    (rows, columns), hints = step.shape[-2:], dict[int, int]()
    if step.operand is None or not (reach := _reach(step, highest, lambda n: hints.setdefault(n, hint(n)))):
        return None
    # A single row is cheaper to apply than to read again for each length of a cache.
    if hints and is_surely(rows, 1):
        return None
    # After the keys of a cache, the band ends in the last key and not in the diagonal.
    shift = columns - rows if reach[1] == hint(columns - rows) else 0
    before = UNLIMITED if reach[0] == 1 - hint(rows) else hint(shift) - reach[0] - shift
    after = UNLIMITED if reach[1] == hint(columns) - 1 else reach[1] - hint(shift) + shift
    holds = partial(_is_band, step, highest, [*hints])
    return Band(before, after, lambda: hints and decided(holds, before, after, *hints))
