"""The counter-based generator, and the plain draws that are made from it."""

import pytest
import torch
from helpers import assert_close, normal

import zoospore as ms
from zoospore import ops
from zoospore._core import random, threefry

#: Counter, key and first word of the result: Random123's `kat_vectors` for threefry2x32 with 13 rounds.
KNOWN_ANSWERS = [
    ((0x00000000, 0x00000000), (0x00000000, 0x00000000), 0x9D1C5EC6),
    ((0xFFFFFFFF, 0xFFFFFFFF), (0xFFFFFFFF, 0xFFFFFFFF), 0xFD36D048),
    ((0x243F6A88, 0x85A308D3), (0x13198A2E, 0x03707344), 0xBA3E4725),
]


@pytest.mark.parametrize(("counter", "key", "answer"), KNOWN_ANSWERS)
def test_threefry_gives_the_published_answers(counter, key, answer):
    assert threefry.of_words(*torch.tensor([*key, *counter]).int()).item() % 2**32 == answer


def test_dropout_compares_the_bits_of_the_next_key(mode):
    x, key = normal(6, 50), random.Stream.at(*random.stream().key()).next_key()
    kept = threefry.RANDOM_BITS(key, x.shape) >= threefry.threshold(0.25)
    assert_close(mode(lambda x: ops.dropout(x, 0.25))(x), (x._data * kept * (1 / 0.75)).numpy(), 0)
    assert random.stream().key() == (0, 1)


def test_each_sample_under_vmap_gets_its_own_mask():
    first, second = ms.vmap(ops.dropout)(ops.ones((2, 64)))
    assert (first != second).any()
