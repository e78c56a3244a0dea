"""The counter-based generator, and the plain draws that are made from it."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
import scipy.stats
import torch
from compiler.test_structure import steps_of
from helpers import assert_close, normal

import zoospore as ms
from zoospore import Tensor, ops
from zoospore._core import devices, random, samplers, threefry
from zoospore._graph.ir import operators
from zoospore._graph.ir.builder import Builder
from zoospore._graph.ir.graph import TensorType
from zoospore._graph.ir.records import record_of
from zoospore._graph.rules.expression import Expr
from zoospore._graph.runtime.program import compile_graph
from zoospore._jit.tracing import recorder

#: With their names in SciPy.
STANDARD = {"uniform": "uniform", "normal": "norm", "exponential": "expon", "cauchy": "cauchy"}
KEY = torch.tensor(-0x123456789ABCDEF)
#: Counter, key and first word of the result: Random123's `kat_vectors` for threefry2x32 with 13 rounds.
KNOWN_ANSWERS = [
    ((0x00000000, 0x00000000), (0x00000000, 0x00000000), 0x9D1C5EC6),
    ((0xFFFFFFFF, 0xFFFFFFFF), (0xFFFFFFFF, 0xFFFFFFFF), 0xFD36D048),
    ((0x243F6A88, 0x85A308D3), (0x13198A2E, 0x03707344), 0xBA3E4725),
]


def joined(low, high):
    return torch.tensor([low, high]).int().view(torch.int64)[0]


@pytest.mark.parametrize(("counter", "key", "answer"), KNOWN_ANSWERS)
def test_threefry_gives_the_published_answers(counter, key, answer):
    operands, builder = [joined(*key), joined(counter[0], 0), joined(0, counter[1])], Builder()
    inputs = [builder.input(TensorType.of(operand)) for operand in operands]
    program = compile_graph(builder.finish([builder.emit(operators.THREEFRY, *inputs, dtype=torch.int32)]))
    assert [node.op for node in program.graph.nodes] == [operators.FUSED]
    portable = threefry.at_positions(joined(*key), joined(*counter))
    assert portable.item() % 2**32 == program(operands)[0].item() % 2**32 == answer


@pytest.mark.parametrize("shape", [(), (0, 3), (5, 1, 7), (3, 2049), (70_001,), (2, 70_001)])
def test_all_forms_give_the_same_bits(shape):
    program = compile_graph(
        recorder.trace(lambda key: [threefry.RANDOM_BITS(key, shape)], [TensorType.of(KEY)])
    )
    expected = threefry.portable_bits(KEY, shape)
    assert torch.equal(threefry.RANDOM_BITS(KEY, shape), expected) and torch.equal(
        program([KEY])[0], expected
    )


def test_positions_beyond_int32_are_64_bit_and_take_little_memory():
    builder, shape = Builder(), (2**17, 2**16)
    key = Expr(builder, builder.input(TensorType.of(KEY)))
    bits = record_of(threefry.RANDOM_BITS).decompose(TensorType(shape, torch.int32, (2**16, 1)), key, shape)
    starts, offsets = (value.constant for value in bits.value.node.args[1:])
    assert starts.max() + offsets.max() == 2**33 - 1 and starts.nbytes + offsets.nbytes < 2**21


def test_threads_draw_side_by_side():
    keys = [KEY + at for at in range(16)]
    with ThreadPoolExecutor(4) as pool:
        drawn = list(pool.map(lambda key: threefry.RANDOM_BITS(key, [200_000]), keys))
    assert all(map(torch.equal, drawn, (threefry.RANDOM_BITS(key, [200_000]) for key in keys)))


def test_dropout_compares_the_bits_of_the_next_key(mode):
    x, key = normal(6, 50), random.Stream.at(*random.stream().key()).next_key()
    kept = threefry.RANDOM_BITS(key, x.shape) >= threefry.threshold(0.25)
    assert_close(mode(lambda x: ops.dropout(x, 0.25))(x), (x._data * kept * (1 / 0.75)).numpy(), 0)
    assert random.stream().key() == (0, 1)


def test_each_sample_under_vmap_gets_its_own_mask():
    first, second = ms.vmap(ops.dropout)(ops.ones((2, 64)))
    assert (first != second).any()


@pytest.mark.parametrize(
    "draw",
    [
        ops.dropout,
        lambda x: x * ops.rand_like(x),
        lambda x: x + ops.randn_like(x),
        lambda x: ops.randint_like(x, 0, 999),
    ],
)
def test_a_draw_is_part_of_the_kernel_that_uses_it(draw):
    # The others make the key, and advance the stream.
    assert steps_of(lambda x: draw(x * 2).tanh(), normal(8, 16, 48)) == {"fused": 3}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize(("kind", "name"), STANDARD.items())
def test_distributions(kind, name, dtype):
    drawn = random.stream().draw(kind, [100_000], dtype)
    assert drawn.dtype is dtype and scipy.stats.kstest(drawn, name).pvalue > 1e-3
    assert dtype is torch.float32 or len(drawn.unique()) == len(drawn)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
@pytest.mark.parametrize("word", [-(2**31), -1, 0, 2**31 - 1])
def test_the_rarest_bits_stay_inside_the_support(monkeypatch, word, dtype):
    monkeypatch.setattr(samplers, "RANDOM_BITS", lambda key, shape: torch.tensor(word, dtype=torch.int32))
    uniform, gaussian, exponential, cauchy = (samplers.by_operators(KEY, k, [], dtype, []) for k in STANDARD)
    assert 0 <= uniform < 1 and gaussian.abs() < 10 and 0 < exponential < 50 and not cauchy.isnan()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("kind", STANDARD)
def test_a_formula_gives_the_same_as_a_kernel_and_in_a_graph(kind, dtype):
    def by_operators(key):
        return [samplers.by_operators(key, kind, [3, 401], dtype, [])]

    drawn = samplers.sample(KEY, kind, [3, 401], dtype, [])
    assert torch.allclose(drawn, *by_operators(KEY), 4 * torch.finfo(dtype).eps, 0)
    # Float64 has the library's logarithm and sine in a graph.
    in_graph = compile_graph(recorder.trace(by_operators, [TensorType.of(KEY)]))([KEY])
    assert torch.allclose(drawn, in_graph[0], 1e-14, 0)


@pytest.mark.parametrize(
    ("count", "words"), [(1, 1), (256, 1), (257, 2), (2**32, 2), (2**32 + 1, 3), (3 * 2**62, 3), (2**64, 3)]
)
def test_integers_are_a_long_fraction_of_the_range(count, words):
    parts = [threefry.RANDOM_BITS(KEY ^ at * samplers.SIBLING_STEP, [200]).tolist() for at in range(words)]
    fractions = sum(np.array(part, object) % 2**32 << 32 * at for at, part in enumerate(parts))
    drawn = samplers.integers(KEY, [200], torch.int64, -(2**63), count - 2**63)
    assert drawn.tolist() == list((fractions * count >> 32 * words) - 2**63)


def test_wide_ranges_of_integers_have_no_bias(mode):
    low, high = Tensor(-3 * 2**61), Tensor(3 * 2**61)
    drawn = mode(lambda: ops.uniform((9000,), low, high, dtype=ms.int64))().asnumpy()
    assert scipy.stats.chisquare(np.bincount(drawn // 2**61 + 3, minlength=6)).pvalue > 1e-3
    with pytest.raises(RuntimeError, match="within int64"):
        ops.randint(0, 2**63 + 1, (1,))


def test_nearby_seeds_and_offsets_share_no_bits():
    keys = [random.Stream.at(seed, offset).next_key() for seed in range(8) for offset in range(8)]
    words = torch.cat([samplers.sample(key, "bits", [8], torch.int64, []) for key in keys]).view(torch.int32)
    assert len(words.unique()) == len(words)


def test_building_on_the_meta_device_leaves_a_stream_as_it_was():
    stream = pickle.loads(pickle.dumps(random.Stream(1)))
    with mock.patch.object(devices, "_current", torch.device("meta")):
        assert all(stream.draw(kind, [3], torch.float32).is_meta for kind in STANDARD)
        stream.follow_device()
    assert stream.key() == (1, 0)


@pytest.mark.slow
def test_a_stream_is_not_read_on_its_device():
    """A tensor on the meta device has no values to read. Computing with one takes seconds of imports."""
    stream = random.Stream(1)
    state, stream._data = stream._data, stream._data.to("meta")
    with mock.patch.object(devices, "_current", torch.device("meta")):
        keys = [samplers.sample(stream.next_key(), kind, [3], torch.float32, ()) for kind in STANDARD]
    stream._data = state
    assert all(key.is_meta for key in keys)
