"""Steps that work on each row."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, cast

from zoospore.dataset import _randomness, _settings
from zoospore.dataset._engine import running
from zoospore.dataset._engine.rows import Row, as_row, as_value, called, failure, positions, replaced
from zoospore.dataset._engine.step import Pass, Passing, Place, Step
from zoospore.dataset._randomness import Key


class Map(Step):
    def __init__(
        self,
        source: Step,
        operations: Sequence[Callable[..., Any]],
        inputs: list[str],
        outputs: list[str],
        place: Place,
        workers: int,
    ) -> None:
        inputs = inputs or source.columns[:1]
        self._operations, self._outputs = operations, outputs or inputs
        self._positions, self._is_users = positions("map", inputs, source.columns), place != Place.ANYWHERE
        self._tolerant = _settings.tolerates_errors()
        columns = replaced(source.columns, self._positions, self._outputs)
        super().__init__(columns, [running.before(source, place, workers)], place, workers)

    def tasks(self, turn: Pass) -> Iterator[Any]:
        return zip(self.inputs[0].tasks(turn), self.keys(turn), strict=False)

    def origin(self, task: Any) -> str | None:
        return self.inputs[0].origin(task[0])

    def record(self, task: object) -> Hashable:
        return self.inputs[0].record(cast(tuple[object, Key], task)[0])

    def make(self, task: Any) -> Row:
        row = self.inputs[0].make(task[0])
        _randomness.start_row(task[1], self._is_users)
        # A function may write to its arguments, which must not reach the source.
        values = tuple([as_value(row[at], copy=True) for at in self._positions])
        try:
            for operation in self._operations:
                result = operation(*values)
                values = result if isinstance(result, tuple) else (result,)
            # And it may fill the same buffer again for its next row.
            values = as_row(values, copy=self._is_users)
        except Exception as error:
            if self._tolerant:
                return ()
            raise failure("map", error, self.origin(task)) from error
        if result is None or len(values) != len(self._outputs):
            count = 0 if result is None else len(values)
            raise RuntimeError(
                f"For 'map', the operations gave {count} values for the columns {self._outputs}."
            )
        return replaced(row, self._positions, values)


class Mended(running.Sequential):
    """Drops the rows on which a map failed, or gives a neighbour in their place."""

    def __init__(self, source: Step, replace: bool) -> None:
        super().__init__(source.columns, [source])
        self._replace = replace

    def tasks(self, turn: Pass) -> Iterator[Row]:
        good: Row = ()
        owed = 0
        for row in running.rows(self.inputs[0], turn):
            good, owed = row or good, owed + bool(row or self._replace)
            if good:
                yield from [good] * owed
                owed = 0
        if owed:
            raise RuntimeError("For 'map', every row failed, so there is none to replace them with.")


class Project(Passing):
    """Some of the columns, perhaps under other names."""

    def __init__(self, source: Step, kept: list[int], names: Sequence[str]) -> None:
        super().__init__(source, names)
        self._kept = kept

    def make(self, task: Any) -> Row:
        row = self.inputs[0].make(task)
        return tuple([row[at] for at in self._kept])


class Filter(running.Sequential):
    def __init__(self, source: Step, predicate: Callable[..., Any], inputs: list[str]) -> None:
        super().__init__(source.columns, [source])
        self._predicate = predicate
        self._positions = positions("filter", inputs or source.columns, source.columns)

    def tasks(self, turn: Pass) -> Iterator[Row]:
        for row in running.rows(self.inputs[0], turn):
            if called("filter", self._predicate, *[row[at] for at in self._positions]):
                yield row
