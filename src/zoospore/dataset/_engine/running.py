"""Making the rows of a step, in order: in the caller, in threads or in processes."""

import itertools
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from zoospore._core import random
from zoospore.dataset import _randomness, _settings
from zoospore.dataset._engine import workers
from zoospore.dataset._engine.rows import Row, weight
from zoospore.dataset._engine.step import Pass, Place, Step

Rows = Generator[Row, None, None]
#: Work that may run anywhere stays in the caller for this long, to show whether workers would pay.
TRIAL_SECONDS = 0.05
_SECONDS_TO_SEND_A_ROW, _SECONDS_TO_SEND_A_BYTE = 1e-4, 1e-9
#: Quick tasks go to a worker several at a time, for about this much work.
_REQUEST_SECONDS, _MOST_TASKS = 0.01, 64
_ROWS_WATCHED = 8


def rows(step: Step, turn: Pass, ahead: bool = False) -> Rows:
    """With `ahead`, even the caller may make a few rows before they are asked for."""
    tasks = step.tasks(turn)
    if step.workers > 1 and not step.in_lockstep and not _settings.get_debug_mode():
        if step.place == Place.THREADS:
            yield from _in_threads(step, tasks)
        elif step.place != Place.CALLER and workers.available():
            if step.place == Place.ANYWHERE:
                yield from _on_trial(step, tasks)
            yield from _in_processes(step, tasks)
    if ahead and not step.in_lockstep and step.runs_users_code and random.get_data_seed() is not None:
        yield from _in_runs(step, tasks)
    for task in tasks:
        yield made_here(step, task)


def made_here(step: Step, task: Any) -> Row:
    # With no seed of ours, the global generators are the program's own affair.
    with _randomness.borrowed(step.runs_users_code and random.get_data_seed() is not None):
        return step.make(task)


def _on_trial(step: Step, tasks: Iterator[Any]) -> Rows:
    """Makes rows here until that proves to cost more than fetching them from workers would."""
    making = sending = 0.0
    for task in tasks:
        start = time.perf_counter()
        row = made_here(step, task)
        making += time.perf_counter() - start
        sending += _SECONDS_TO_SEND_A_ROW + _SECONDS_TO_SEND_A_BYTE * weight(row)
        yield row
        if making > TRIAL_SECONDS and making > sending:
            return


class _Ahead:
    """Takes tasks early, but keeps an error in listing them until the rows before it have been given."""

    def __init__(self, tasks: Iterator[Any]) -> None:
        self._tasks = tasks
        self._error: Exception | None = None

    def take(self, count: int) -> list[Any]:
        taken: list[Any] = []
        try:
            taken.extend(itertools.islice(self._tasks, count))
        except Exception as error:
            self._error, self._tasks = error, iter(())
        return taken

    def finish(self) -> None:
        if self._error is not None:
            raise self._error


def _in_runs(step: Step, tasks: Iterator[Any]) -> Rows:
    """Putting the global generators aside costs more than a quick row, so several rows share that."""
    ahead, count = _Ahead(tasks), 1
    while run := ahead.take(count):
        made: list[Row] = []
        start = time.perf_counter()
        try:
            with _randomness.borrowed(True):
                made.extend(map(step.make, run))
        except Exception:
            yield from made
            raise
        count = min(2 * count, _MOST_TASKS) if time.perf_counter() - start < _REQUEST_SECONDS else 1
        yield from made
    ahead.finish()


def _in_processes(step: Step, tasks: Iterator[Any]) -> Rows:
    ahead, count = _Ahead(tasks), 1
    pool: list[workers.Worker] = []
    asked: deque[workers.Worker] = deque()

    def ask(worker: workers.Worker | None) -> None:
        if request := ahead.take(count):
            if worker is None:
                pool.append(worker := workers.Worker(step.make, lambda task: made_here(step, task)))
            worker.send(request)
            asked.append(worker)

    try:
        for _ in range(step.workers):
            ask(None)
        for worker in pool * (workers.DEPTH - 1):
            ask(worker)
        while asked:
            worker = asked.popleft()
            made, seconds, error = worker.receive()
            if error is not None:
                yield from made
                failure = RuntimeError(error[0])
                failure.add_note(f"In a worker process:\n{error[1]}")
                raise failure
            count = max(1, min(int(_REQUEST_SECONDS * len(made) / (seconds + 1e-9)), 2 * count, _MOST_TASKS))
            ask(worker)
            yield from made
    finally:
        for worker in pool:
            worker.close()
    ahead.finish()


def _in_threads(step: Step, tasks: Iterator[Any]) -> Rows:
    """Threads share the global generators, so this leaves to the caller a seeded function that uses them."""
    for task in itertools.islice(tasks, _ROWS_WATCHED if random.get_data_seed() is not None else 0):
        with _randomness.borrowed(True):
            row, draws = step.make(task), _randomness.globals_were_drawn_from()
        yield row
        if draws:
            return
    ahead, pool = _Ahead(tasks), ThreadPoolExecutor(step.workers, "zoospore-dataset")
    try:
        first = ahead.take(max(step.workers, _settings.get_prefetch_size()))
        pending: deque[Future[Row]] = deque(pool.submit(step.make, task) for task in first)
        while pending:
            row = pending.popleft().result()
            pending.extend(pool.submit(step.make, task) for task in ahead.take(1))
            yield row
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    ahead.finish()


class Sequential(Step):
    """A step that looks at its input's rows to list its own. Its tasks are finished rows."""

    def __init__(self, columns: Sequence[str], inputs: Sequence[Step] = ()) -> None:
        super().__init__(columns, inputs)
        self.place, self.workers, self.runs_users_code = Place.ANYWHERE, 1, False
        self._count: int | None = None

    @abstractmethod
    def tasks(self, turn: Pass) -> Iterator[Row]: ...

    def make(self, task: Row) -> Row:
        return task

    def size(self) -> int:
        if self._count is None:
            self._count = sum(1 for _ in self.tasks(Pass(0)))
        return self._count


class Made(Sequential):
    """Its input, made apart from the steps that follow."""

    def __init__(self, step: Step) -> None:
        super().__init__(step.columns, [step])
        # Random keys must not depend on how the work is divided.
        self.depth, self.gives_new_arrays = step.depth, step.gives_new_arrays

    def tasks(self, turn: Pass) -> Iterator[Row]:
        return rows(self.inputs[0], turn, ahead=True)

    def seeds(self) -> list[_randomness.Seed]:
        return self.inputs[0].seeds()

    def size(self) -> int:
        return self.inputs[0].size()


def before(step: Step, place: Place, count: int) -> Step:
    """`step` as the input of one with this place and count of workers: made with it, unless either loses."""
    if step.place == Place.THREADS:
        together = False
    elif place == Place.CALLER:
        together = step.workers == 1
    elif step.place == Place.CALLER:
        together = count == 1
    else:
        together = place != Place.THREADS or step.place == Place.ANYWHERE
    return step if together else Made(step)


def reorderable(step: Step) -> Step:
    """`step` with tasks that may be shuffled or dropped. A user's function may count on their order."""
    return Made(step) if step.place >= Place.THREADS else step
