"""Columns that hold Python objects, and sources that can only be iterated."""

import dataclasses
import threading
from collections import UserDict

import cv2
import numpy as np
import pytest
from data.reading import column

from zoospore import dataset
from zoospore.dataset import vision


@dataclasses.dataclass
class Note:
    words: list


def chat(turns):
    return [{"role": "user", "content": "ping" * turn, "turn": turn} for turn in range(turns)]


def pairs(values, **options):
    return dataset.GeneratorDataset(list(enumerate(values)), ["at", "value"], shuffle=False, **options)


def values_of(data, output_numpy=True):
    return [row["value"] for row in data.create_dict_iterator(num_epochs=1, output_numpy=output_numpy)]


OBJECTS = [chat(1), chat(3), None, {1, 2}, 2**70, [[1], [2, 3]], Note(["a"]), [UserDict(a=1)], object()]


@pytest.mark.parametrize("output_numpy", [True, False])
def test_objects_arrive_as_they_were_given(output_numpy):
    data = pairs(OBJECTS).map(lambda at, value: (at, value), ["at", "value"]).filter(lambda at, value: True)
    assert values_of(data, output_numpy) == OBJECTS
    assert values_of(data.batch(5), output_numpy) == [OBJECTS[:5], OBJECTS[5:]]
    assert values_of(data.padded_batch(9), output_numpy) == [OBJECTS]
    assert (data.output_shapes(estimate=True), data.output_types()) == ([[], []], [np.int64, object])


def test_chats_go_through_workers_shuffling_and_batches():
    chats = [chat(turns) for turns in range(8)]
    data = pairs(chats, num_parallel_workers=2).shuffle(8).batch(3)
    assert sorted((each for batch in values_of(data) for each in batch), key=len) == chats
    counted = pairs(chats).batch(4, per_batch_map=lambda all, _: list(map(len, all)), input_columns="value")
    assert np.ravel(values_of(counted)).tolist() == list(range(8))
    buckets = pairs(chats[1:5]).bucket_batch_by_length("value", [3], [2, 2])
    assert values_of(buckets) == [chats[1:3], chats[3:5]]
    assert values_of(dataset.NumpySlicesDataset({"value": [chat(2)] * 2})) == [chat(2)] * 2


def test_a_function_sees_the_entries_of_a_dict_as_they_were_given():
    def closed(fields):
        return {"ids": fields["ids"] + [9], "name": fields["name"].upper(), "mixed": [1, "a"]}

    (fields,) = values_of(pairs([{"ids": [1, 2], "name": "x"}]).map(closed, "value"))
    assert (fields["ids"].tolist(), fields["name"], fields["mixed"]) == ([1, 2, 9], "X", [1, "a"])


@pytest.mark.parametrize("source", [pairs, lambda values: dataset.NumpySlicesDataset({"value": values})])
def test_writing_to_an_object_leaves_the_source_alone(source):
    def spoil(notes):
        notes[0]["note"].words.append("b")
        notes.append(None)
        return notes

    given = [[{"note": Note(["a"])}]]
    values_of(source(given).map(spoil, "value"))
    spoil(values_of(source(given))[0])
    assert given == [[{"note": Note(["a"])}]]


def test_objects_that_cannot_be_pickled_stay_in_the_caller():
    values = [threading.Lock() if at % 3 == 1 else None for at in range(9)]
    assert values_of(pairs(values, num_parallel_workers=2)) == values
    streamed = dataset.GeneratorDataset(lambda: enumerate(values), ["at", "value"])
    assert values_of(streamed.map(abs, "at", num_parallel_workers=2, python_multiprocessing=True)) == values


def test_a_batch_alters_no_value():
    with pytest.raises(RuntimeError, match="strings in some rows and numbers in others"):
        values_of(pairs([1, "a"]).batch(2))
    assert values_of(pairs([1, "a", None]).batch(3)) == [[1, "a", None]]
    assert values_of(pairs([[], [2**60 + 1]]).padded_batch(2, pad_info={}))[0].tolist() == [[0], [2**60 + 1]]


class Promising:
    def __init__(self, length, rows):
        self.length, self.rows = length, rows

    def __len__(self):
        return self.length

    def __iter__(self):
        return iter(self.rows)


@pytest.mark.parametrize(("length", "count", "limit"), [(4, 2, None), (2, 4, None), (4, 2, 3), (2, 4, 3)])
def test_a_wrong_length_is_raised(length, count, limit):
    with pytest.raises(RuntimeError, match=r"gave \d rows, but its __len__ promises"):
        column(dataset.GeneratorDataset(Promising(length, range(count)), "n", num_samples=limit))
    assert column(dataset.GeneratorDataset(Promising(length, range(count)), "n", num_samples=2)) == [0, 1]


@pytest.mark.parametrize("wrap", [iter, lambda rows: lambda: rows, lambda rows: Promising(3, rows)])
def test_a_spent_source_is_raised(wrap):
    data = dataset.GeneratorDataset(wrap(iter(range(3))), "n")
    assert column(data) == [0, 1, 2]
    with pytest.raises(RuntimeError, match="from the first row each time"):
        column(data)


def test_looking_at_an_iterator_uses_up_no_row():
    data = dataset.GeneratorDataset(iter(range(3)), "n")
    assert (data.output_shapes(), column(data)) == ([[]], [0, 1, 2])
    data = dataset.GeneratorDataset(map(abs, range(3)), "n")
    assert (len(data), column(data), column(data)) == (3, [0, 1, 2], [0, 1, 2])


def test_a_generator_that_failed_gives_no_short_pass():
    data = dataset.GeneratorDataset((1 // n for n in (1, 0, 1)), "n")
    for _ in range(2):
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            column(data)


def test_opencv_keeps_its_threads_and_workers_use_one(request):
    def threads(_):
        count = cv2.getNumThreads()
        cv2.setNumThreads(1)
        return count

    former = cv2.getNumThreads()
    request.addfinalizer(lambda: cv2.setNumThreads(former))
    cv2.setNumThreads(3)
    vision.Resize(600)(np.zeros((700, 700, 3), np.uint8))
    data = pairs([0, 0]).map(threads, num_parallel_workers=2, python_multiprocessing=True).project("at")
    assert (column(data), cv2.getNumThreads()) == ([1, 1], 3)
