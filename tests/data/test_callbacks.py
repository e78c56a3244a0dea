"""What a map's callbacks are told, and the ways in which a reader steers a pipeline."""

import numpy as np
import pytest

import zoospore as ms
from zoospore import dataset, nn


def numbers(count, **options):
    return dataset.NumpySlicesDataset(np.arange(count), ["n"], **{"shuffle": False} | options)


def values(rows):
    return [row[0].tolist() for row in rows]


class Log(dataset.DSCallback):
    def __init__(self, step_size, seen):
        super().__init__(step_size)
        self.seen = seen

    def note(self, event, run):
        self.seen.append(f"{event}{run.cur_epoch_num}.{run.cur_step_num_in_epoch}.{run.cur_step_num}")

    def ds_begin(self, run):
        self.note("*", run)

    def ds_epoch_begin(self, run):
        self.note("[", run)

    def ds_step_end(self, run):
        self.note("", run)

    def ds_epoch_end(self, run):
        self.note("]", run)


@pytest.mark.parametrize(
    ("then", "expected"),
    [
        (lambda data: data.repeat(2), "[1.0.0 1.1.1 1.3.3 1.5.5 ]1.6.6 [2.0.6 2.1.7 2.3.9 2.5.11 ]2.6.12"),
        (lambda data: data.take(2), "[1.0.0 1.1.1 ]1.2.2 [2.0.2 2.1.3 ]2.2.4"),
    ],
)
def test_an_epoch_is_a_pass_of_the_iterator(then, expected):
    data = then(numbers(3).map(abs, callbacks=Log(2, seen := [])))
    assert data.output_shapes() == [[]] and len(data) and not seen
    rows = data.create_tuple_iterator(num_epochs=2)
    assert values(rows) == values(rows)
    assert seen == ["*0.0.0", *expected.split()]


def test_a_callback_that_fails_is_named():
    with pytest.raises(RuntimeError, match=r"ds_begin.*AttributeError"):
        list(numbers(3).map(abs, callbacks=Log(1, None)))


def test_a_waited_callback_follows_training_through_a_repeat_and_says_if_there_is_none():
    class React(dataset.WaitedDSCallback):
        def sync_epoch_begin(self, training, data):
            seen.append((training.original_args().cur_step_num, data.cur_step_num))

    react, seen = React(2), []
    data = numbers(4).map(abs, callbacks=react).batch(2).repeat(2)
    rows = data.create_tuple_iterator(num_epochs=2)
    with pytest.warns(UserWarning, match="heard of no training"):
        assert len([*rows, *rows]) == 8
    ms.Model(nn.Identity()).train(2, data, callbacks=[react])
    assert seen == [(4, 8)]


def test_a_disabled_sync_holds_nothing_back():
    data = numbers(4).sync_wait("turn").batch(2)
    assert data.is_sync() and not numbers(1).is_sync()
    data.disable_sync()
    assert values(data) == [[0, 1], [2, 3]]


def test_step_zero_is_the_start_of_the_first_pass():
    data = numbers(9, shuffle=True)
    first, second = values(data), values(data)
    data.set_init_step(0)
    assert first != second and [values(data), values(data)] == [first, second]


def test_an_iterator_is_reset_to_any_step():
    private, rows = dataset.engine.datasets, numbers(5, shuffle=True).create_tuple_iterator(num_epochs=2)
    first, second = values(rows), values(rows)
    private._set_training_dataset(rows)
    private._reset_training_dataset(3, 5)
    assert [values(rows), values(rows)] == [first[3:], second]
    with pytest.raises(RuntimeError, match="10 rows cannot go on after 10"):
        private._reset_training_dataset(10, 5)
    private._set_training_dataset(None)


def test_a_network_reads_a_queue():
    queue = numbers(4).batch(2).device_que()
    reader = nn.GetNextSingleOp([ms.int64], [(-1,)], queue.queue_name)
    with pytest.raises(RuntimeError, match="feeds the queue"):
        reader()
    queue.send(2)
    assert values(reader() for _ in range(3)) == [[0, 1], [2, 3], [0, 1]]
    queue.stop_send()
    with pytest.raises(RuntimeError, match="continue_send"):
        reader()
    queue.continue_send()
    assert values([reader()]) == [[2, 3]]
    with pytest.raises(RuntimeError, match="all of its rows"):
        reader()
    queue.send()
    assert values([reader()]) == [[0, 1]]
    queue.release()
    with pytest.raises(RuntimeError, match="feeds the queue"):
        reader()


def test_the_engine_s_private_names():
    from zoospore._c_dataengine import DataType, Tensor
    from zoospore.dataset.core.datatypes import mstype_to_detype
    from zoospore.dataset.engine.iterators import ITERATORS_LIST, _cleanup

    words = Tensor(np.array(["a", "bc"]))
    assert (words.as_array().tolist(), words.shape()) == (["a", "bc"], [2])
    assert words.type() == mstype_to_detype(ms.string) == DataType("string") != mstype_to_detype(ms.int8)
    rows = numbers(3).create_tuple_iterator()
    assert (reference := ITERATORS_LIST[-1])() is rows and values([next(rows)]) == [0]
    _cleanup()
    assert values(rows) == [0, 1, 2]
    del rows
    assert reference not in ITERATORS_LIST
