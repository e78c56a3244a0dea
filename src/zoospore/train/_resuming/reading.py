"""Following a training run through its dataset."""

from collections.abc import Iterator

from zoospore.dataset._engine.cursor import Cursor
from zoospore.dataset._engine.step import Step
from zoospore.train._resuming import draws
from zoospore.train._resuming.notes import Bookmark, Generators


class Reading(Cursor):
    """The cursor of the iterator that feeds a run."""

    def __init__(self, step: Step, is_sink: bool) -> None:
        super().__init__()
        self.step, self.size, self._is_sink = step, step.size(), is_sink
        self._number, self._rows = step.passes, 0
        #: The generators as the pass found them; and while it is resumed, as the run left them.
        self._at_pass, self._left = Generators(), Generators()

    def _go_to(self, number: int, rows: int) -> None:
        self.step.passes, self._number, self._rows, self.is_due = number, number, rows, rows > 0

    def start_after(self, rows: int, exactly: bool) -> None:
        """Unless `exactly`, a dataset that has been read beyond there stays where it is."""
        number, rest = self.step.locate(rows)
        if exactly or number + bool(rest) >= self.step.passes:
            self._go_to(number, rest)

    def enter(self, step: Step, epoch: int) -> int:
        if not self.is_due:
            # A sink's call goes on into the next pass, and its rows are counted when it ends.
            self._number, self._rows = step.passes, self._rows - self.size if self._is_sink and epoch else 0
            self._at_pass = draws.generators()
            return 0
        self.is_due, step.passes = False, self._number
        if self._at_pass:
            self._left = draws.generators()
            draws.set_generators(self._at_pass)
        self._at_pass = draws.generators()
        return self._rows

    def skip(self, tasks: Iterator[object], count: int) -> None:
        """A sampler or a generator function draws again what it drew for these rows."""
        super().skip(tasks, 1)
        after_first = draws.generators()
        super().skip(tasks, count - 1)
        if self.step.workers > 1:
            # What draws for each row had been read ahead, so it goes on from here.
            for name in draws.generators(unless=after_first):
                self._left.pop(name, None)
        draws.set_generators(self._left)
        self._left = {}

    def take(self, rows: int) -> None:
        self._rows += rows

    def end_pass(self) -> None:
        self._rows = self.size

    def bookmark(self) -> Bookmark:
        is_inside = 0 < self._rows < self.size or (self._rows > 0 and self.step.is_endless)
        number, rows = (self._number, self._rows) if is_inside else (self.step.passes, 0)
        drawn = draws.generators(unless=self._at_pass) if rows else {}
        return {
            "size": self.size,
            "number": number,
            "rows": rows,
            "seeds": [seed.state() for seed in self.step.seeds()],
            "generators": {name: state for name, state in self._at_pass.items() if name in drawn},
        }

    def restore(self, saved: Bookmark, is_ours: bool) -> None:
        """Another rank's bookmark gives only the place."""
        self._go_to(saved["number"], saved["rows"])
        if is_ours:
            self._at_pass = saved["generators"]
            if len(seeds := self.step.seeds()) == len(saved["seeds"]):
                for seed, state in zip(seeds, saved["seeds"], strict=True):
                    seed.restore(*state)

    def carry_on(self, saved: Bookmark, is_ours: bool) -> None:
        """Goes to the first pass that the saved run had not begun, unless that is behind us."""
        if (number := saved["number"] + bool(saved["rows"])) > self.step.passes:
            self.restore(saved | {"number": number, "rows": 0}, is_ours)


def skip_passes(step: Step, count: int) -> None:
    step.passes = max(step.passes, count)
