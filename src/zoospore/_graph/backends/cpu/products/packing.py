"""Copies blocks of a contraction's factors to the stack, in the order in which its tiles read them."""

from collections.abc import Callable, Sequence

from zoospore._graph.backends.cpu.assembler import CACHE_LINE, Function, Vector
from zoospore._graph.backends.cpu.indices import Index, along, each, setting
from zoospore._graph.backends.cpu.parts import Part
from zoospore._graph.backends.cpu.products.operands import Factor
from zoospore._graph.backends.cpu.products.registers import WORD
from zoospore._graph.sizes.assumptions import is_symbolic
from zoospore._graph.sizes.expressions import is_surely

#: How many iterations a loop has, and how far an address moves each time.
Walk = Sequence[tuple[int | Index, int]]


def repeat_last(vector: Vector, width: int) -> Vector:
    """Lanes past the last column repeat it, and are never stored."""
    return (
        vector if vector.width == width else vector.lanes([min(at, vector.width - 1) for at in range(width)])
    )


def over_terms(
    code: Function, walk: Walk, source: str, body: Callable[[str, Index], None], done: Index | None = None
) -> None:
    """Calls `body` with each term's address and number."""
    count, step = walk[0]
    with each(code, 0, count) as index:
        place, number = (
            code.address(source, index.name, step),
            index if done is None else done * count + index,
        )
        if walk[1:]:
            over_terms(code, walk[1:], place, body, number)
        else:
            body(place, number)


class Panels:
    """Columns of the right factor, `width` at a time. In a panel, one term's words follow another's."""

    def __init__(self, code: Function, factor: Factor, step: int, lanes: int, size: int) -> None:
        """`step` is from one column of the factor to the next."""
        self.code, self.factor, self.step, self.lanes = code, factor, step, lanes
        self.start = code.scratch(size)

    def pack(
        self, source: str, target: str, walk: Walk, panels: Index | int, columns: int, width: int
    ) -> None:
        """So many panels, each with `columns` columns."""
        code, terms = self.code, Index(self.code, self.code.text(walk[0][0]))
        part = Part(setting(code, columns), self.lanes) if is_symbolic(columns) else None
        for count, _ in walk[1:]:
            terms *= count
        is_across = self.factor.second in (None, 2) and self.step != self.factor.dtype.itemsize
        if len(walk) == 1 and walk[0][1] == self.factor.word_bytes and is_across:
            with each(code, 0, panels) as panel:
                first = code.address(source, (panel * width).name, self.step)
                self._turn(
                    first, code.address(target, (panel * terms).name, width * WORD), terms, columns, width
                )
            return

        def copy(row: str, term: Index) -> None:
            with each(code, 0, panels) as panel:
                first = code.address(row, (panel * width).name, self.step)
                words = repeat_last(
                    self.factor.load(code, first, width if part else columns, self.step, part), width
                )
                code.store(code.address(target, (panel * terms + term).name, width * WORD), words, WORD)
                if self.step == self.factor.dtype.itemsize and not part:
                    _prefetch(code, self.factor, code.address(first, 8, walk[-1][1]), columns * self.step)

        over_terms(code, walk, source, copy)

    def _turn(self, source: str, target: str, terms: Index, columns: int, width: int) -> None:
        """The terms lie side by side, so four of them are turned at a time."""
        code, size, lanes = self.code, self.factor.word_bytes, self.lanes
        whole = terms.rounded_down(4)
        with each(code, 0, width, lanes) as first:
            lines = [first + lane for lane in range(lanes)]
            rows = [
                code.address(
                    source, (n if is_surely(columns, width) else n.at_most(columns - 1)).name, self.step
                )
                for n in lines
            ]
            part = code.address(target, first.name, WORD)
            with each(code, 0, whole, 4) as term:
                quads = code.load_across(
                    [code.address(row, term.name, size) for row in rows], self.factor.as_read
                )
                for extra, vector in enumerate(quads):
                    code.store(code.address(part, (term + extra).name, width * WORD), vector, WORD)
                # In turn, a few of the next columns' lines are asked for.
                visits = CACHE_LINE // (4 * size)
                ahead = first + lanes + term // 4 % visits * max(lanes // visits, 1)
                for extra in range(max(lanes // visits, 1)):
                    code.prefetch(
                        code.address(code.address(source, (ahead + extra).name, self.step), term.name, size)
                    )
        with each(code, whole, terms) as term, each(code, 0, width) as column:
            place = code.address(
                code.address(source, column.at_most(columns - 1).name, self.step), term.name, size
            )
            code.store(
                code.address(target, (term * width + column).name, WORD),
                self.factor.load(code, place, 1, 0),
                0,
            )


def _prefetch(code: Function, factor: Factor, address: str, size: int) -> None:
    for start in [address, *([code.address(address, 1, factor.second)] if factor.second else [])]:
        for line in range(0, size, CACHE_LINE):
            code.prefetch(code.address(start, line, 1))


class Slab:
    """A few tiles' rows of the left factor, if those are no words or take a cache line for each term."""

    TILES = 8

    def __init__(
        self, code: Function, factor: Factor, steps: tuple[int, int], height: int, terms: int
    ) -> None:
        """`steps` are along the rows and the terms; `terms` is the most in a block."""
        self.code, self.factor, (self.by_row, self.by_term), self.height = code, factor, steps, height
        self.is_turned = self.by_row == factor.dtype.itemsize
        self.pitch = WORD * terms + CACHE_LINE
        self.start = code.scratch(self.TILES * height * self.pitch)
        #: From one term of a row to the next, in the copy.
        self.step = WORD * height if self.is_turned else WORD

    def rows_of(self, first: Index) -> list[str]:
        """A tile's rows, counted from the slab's first."""
        corner = self.code.address(self.start, first.name, self.pitch)
        return [
            self.code.address(corner, n, WORD if self.is_turned else self.pitch) for n in range(self.height)
        ]

    def fill(self, source: str, rows: Index, terms: Index, lanes: int) -> None:
        """Past the last row, it repeats that one."""
        if self.is_turned:
            return self._fill_by_term(source, rows, terms)
        code = self.code

        def copy(term: Index | int, width: int) -> None:
            words = self.factor.load(code, code.address(line, f"{term}", self.by_term), width, self.by_term)
            code.store(code.address(target, f"{term}", WORD), words, WORD)

        with each(code, 0, rows.rounded_up(self.height)) as row:
            line = code.address(source, row.at_most(rows - 1).name, self.by_row)
            target = code.address(self.start, row.name, self.pitch)
            along(code, terms, lanes, copy)
        return None

    def _fill_by_term(self, source: str, rows: Index, terms: Index) -> None:
        code, height, slab = self.code, self.height, self.TILES * self.height

        def store(tile: Index | int, words: Vector, lane: Index | int = 0) -> None:
            code.store(
                code.address(code.address(target, f"{tile}", self.pitch), f"{lane}", WORD), words, WORD
            )

        with each(code, 0, terms) as term:
            line, target = (
                code.address(source, term.name, self.by_term),
                code.address(self.start, term.name, self.step),
            )
            whole = rows.rounded_down(height)
            with each(code, 0, whole, height) as first:
                store(
                    first,
                    self.factor.load(code, code.address(line, first.name, self.by_row), height, self.by_row),
                )
            with code.when(whole < rows), each(code, 0, height) as lane:
                last = code.address(line, (whole + lane).at_most(rows - 1).name, self.by_row)
                store(whole, self.factor.load(code, last, 1, 0), lane)
            _prefetch(
                code, self.factor, code.address(line, 16, self.by_term), slab * self.by_row + CACHE_LINE
            )
