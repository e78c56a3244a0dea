"""Rows made in processes and threads."""

import itertools
import os
import random
import signal
import threading

import numpy as np
import pytest
from data.reading import column, numbers

import zoospore as ms
from zoospore import dataset
from zoospore.dataset import _randomness
from zoospore.dataset._engine import running


def noisy(n):
    return np.array([n, np.random.rand(), random.random(), _randomness.generator().random()])


class Source:
    def __init__(self, fetch):
        self.fetch = fetch

    def __len__(self):
        return 24

    def __getitem__(self, at):
        return self.fetch(at)


def in_processes(fetch, workers=2):
    return dataset.GeneratorDataset(Source(fetch), "n", num_parallel_workers=workers, shuffle=False)


def is_running(process):
    try:
        os.kill(process, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.parametrize(
    "make",
    [
        lambda workers: in_processes(noisy, workers).shuffle(5).batch(4),
        lambda workers: numbers(24, shuffle=True).map(
            noisy, None, None, workers, python_multiprocessing=True
        ),
        lambda workers: numbers(24).map(noisy, num_parallel_workers=workers).batch(5).repeat(2),
    ],
)
def test_the_count_of_workers_changes_nothing(make):
    def passes(workers):
        ms.set_seed(3)
        data = make(workers)
        return column(data), column(data), np.random.rand()

    first, second, callers_draw = passes(1)
    assert passes(3) == (first, second, callers_draw) and first != second
    assert callers_draw == np.random.RandomState(3).rand()


def test_without_a_seed_the_callers_generator_is_used(monkeypatch):
    monkeypatch.setattr("zoospore._core.random._data_seed", None)
    np.random.seed(5)
    assert column(in_processes(lambda at: np.random.rand(), 1)) == np.random.RandomState(5).rand(24).tolist()


def test_built_in_work_moves_to_processes_once_it_pays(monkeypatch):
    class Slow:
        __module__ = "zoospore.dataset"

        def __call__(self, n):
            threading.Event().wait(0.001)
            return np.array([n, os.getpid()])

    monkeypatch.setattr(running, "TRIAL_SECONDS", 0.002)
    monkeypatch.setattr("zoospore.dataset._settings.processors", lambda: 2)
    order, processes = zip(*column(numbers(12).map(Slow(), num_parallel_workers=2)), strict=True)
    assert order == tuple(range(12)) and processes[0] == os.getpid() and len(set(processes)) == 3


def test_threads_share_the_callers_state():
    threads = set()
    data = numbers(20).map(lambda n: threads.add(threading.get_ident()) or n, num_parallel_workers=2)
    assert column(data) == list(range(20)) and len(threads) > 1


def test_large_rows_and_tensor_operations_in_workers():
    data = in_processes(lambda at: (ms.ops.ones((300, 300)) * at).asnumpy()).map(np.transpose).batch(8)
    assert [batch[:, -1, -1].sum().item() for (batch,) in data] == [28, 92, 156]


@pytest.mark.parametrize("workers", [1, 2])
def test_an_error_comes_after_the_rows_before_it(workers):
    rows = iter(in_processes(lambda at: 1 // (at - 9), workers))
    assert len(list(itertools.islice(rows, 9))) == 9
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        next(rows)


@pytest.mark.parametrize(
    ("die", "cause"),
    [(lambda: os._exit(3), "status 3"), (lambda: signal.raise_signal(signal.SIGKILL), "SIGKILL")],
)
def test_a_death_is_raised(die, cause):
    with pytest.raises(RuntimeError, match=f"died.*{cause}"):
        column(in_processes(lambda at: die() if at == 5 else at))


def test_workers_end_with_their_iterator():
    rows = iter(in_processes(lambda at: os.getpid()))
    processes = [int(next(rows)[0]) for _ in range(2)]
    assert all(map(is_running, processes))
    del rows
    assert not any(map(is_running, processes))


def test_an_endless_source_is_read_only_a_little_ahead():
    counter = itertools.count()
    data = dataset.GeneratorDataset(counter, "n").map(
        abs, num_parallel_workers=2, python_multiprocessing=True
    )
    assert [int(n) for (n,) in itertools.islice(data, 50)] == list(range(50)) and next(counter) < 400
