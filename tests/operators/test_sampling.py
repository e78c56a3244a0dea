"""Seeds, generators and edge cases of the samplers. Their distributions are tested by record."""

import copy

import numpy as np
import pytest
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Tensor, mint, nn, ops


def differ(first, second):
    return (first.asnumpy() != second.asnumpy()).any()


def test_a_generator_has_its_own_stream_that_can_be_saved(mode):
    generator = ms.Generator().manual_seed(3)
    draw = mode(lambda: mint.randn(4, generator=generator))
    first, state, twin = draw(), generator.get_state(), copy.deepcopy(generator)
    second = draw()
    ms.set_seed(9)
    assert differ(first, second) and generator.seed() == generator.initial_seed()
    generator.set_state(state)
    assert_close([draw(), mint.randn(4, generator=twin), generator.initial_seed()], [second, second, 3])
    with pytest.raises(ValueError, match="16 bytes"):
        generator.set_state(state[:8])


def test_the_default_generator_is_the_stream_of_set_seed():
    ms.set_seed(5)
    state, first = ms.get_rng_state(), ops.rand(3)
    assert ms.manual_seed(5) is ms.default_generator and ms.initial_seed() == 5
    assert_close(mint.rand(3), first)
    ms.seed()
    ms.set_rng_state(state)
    assert_close(ops.UniformReal()((3,)), first)


def test_a_primitive_with_seeds_starts_alike_and_then_advances(mode):
    def two_draws(global_seed, *seeds):
        ms.set_seed(global_seed)
        sampler = ops.StandardNormal(*seeds)
        draw = mode(lambda: sampler((4,)))
        return draw(), draw()

    first, second = two_draws(1, 3, 4)
    assert_close(two_draws(2, 3, 4), (first, second))
    assert differ(first, second) and differ(first, two_draws(1, 4, 3)[0])


def test_seed_and_offset_name_one_permutation(mode):
    draw = mode(lambda: (ops.randperm(20, 3), ops.randperm(20, 3, 1), ops.randperm(20)))
    first, second = draw(), draw()
    assert_close(first[:2], second[:2])
    assert differ(*first[:2]) and differ(first[2], second[2])


def test_recompute_replays_every_stream(mode):
    generator, dropout = ms.Generator(), ops.Dropout(0.5, 7)

    def block(x):
        return dropout(x * mint.rand(16, generator=generator))[0] * ops.gamma((16,), 2.0, 1.0)

    values, gradient = mode(ms.value_and_grad(lambda x: ms.recompute(block, x)))(ops.ones(16))
    assert_close(gradient, values)


def test_each_sample_under_vmap_gets_its_own_draws():
    def draws(rate):
        return (
            ops.random_poisson((8,), rate),
            ops.gamma((8,), 2.0, 1.0),
            ops.multinomial(rate * ops.ones(99), 8, False),
        )

    counts, *others = ms.vmap(draws)(floats(1e4, 1e4, 1))
    assert all(differ(sample[0], sample[1]) for sample in (counts, *others))
    assert counts[:2].min() > 9000 and counts[2].max() < 20


@pytest.mark.parametrize("weights", [(0, 0), (1, -1), (1, np.nan), (1, np.inf)])
def test_impossible_weights_are_refused(mode, weights):
    with pytest.raises(RuntimeError, match="For 'multinomial', the weights"):
        mode(lambda x: ops.multinomial(x, 1))(floats(*weights))


def test_unique_candidates_avoid_the_true_classes():
    drawn, of_true, _ = ops.uniform_candidate_sampler(Tensor([[1], [3]]), 1, 4, True, 6, 0, True)
    assert sorted(drawn.asnumpy()) == [0, 2, 4, 5] and 0.5 < of_true.min() <= 1
    assert sorted(ops.log_uniform_candidate_sampler(Tensor([[9]]))[0].asnumpy()) == [0, 1, 2, 3, 4]


def test_half_precision_stays_in_range():
    assert ops.zeros(9999, ms.float16).uniform_(0, 1).max() < 1
    whole = ops.zeros(9999, ms.float16).random_()
    assert 2000 < whole.max() <= 2048 and ops.zeros(9999, ms.int8).random_().max() == 127


def test_gradients_pass_through_samples():
    x = normal(4, 5)
    for sampler in (ops.rrelu, ops.dropout, ops.dropout1d):
        values, gradient = ms.value_and_grad(sampler)(x)
        assert_close(gradient * x, values)
    assert_close(ms.grad(lambda mean: ops.normal((6,), mean, 1.0))(Tensor(1.0)), 6)
    slopes = []
    for hard in (False, True):
        ms.set_seed(0)
        slopes.append(ms.grad(lambda logits, hard=hard: ops.gumbel_softmax(logits, hard=hard) * x)(x))
    assert_close(*slopes)


def test_empty_tensors():
    empty = ops.zeros((0, 3))
    assert (
        ops.shuffle(empty).shape == ops.dropout1d(empty).shape == mint.multinomial(empty, 3).shape == (0, 3)
    )
    assert not ops.choice_with_mask(empty > 0, 2)[1].any()


@pytest.mark.parametrize(
    ("kind", "shape"),
    [
        (nn.Dropout1d, (40, 2)),
        (nn.Dropout2d, (4, 10, 2, 1)),
        (nn.Dropout3d, (4, 10, 1, 1, 2)),
        (mint.nn.Dropout2d, (4, 10, 1, 2)),
    ],
)
def test_layers_drop_whole_channels_in_training(context_mode, kind, shape):
    layer, ones = kind(0.75), ops.ones(shape)
    assert_close(layer(ones), ones)
    assert {tuple(row) for row in layer.set_train()(ones).asnumpy().reshape(40, 2)} == {(0, 0), (4, 4)}


@pytest.mark.parametrize("shape", [(2**18,), (512, 512), (16, 8, 2048, 1)])
@pytest.mark.parametrize("p", [0.02, 0.5, 0.9])
def test_large_dropout_masks_are_independent_and_alike_in_both_modes(shape, p):
    def masks(x):
        return ops.stack([ops.dropout(x, p) for _ in range(4)])

    eager = masks(ops.ones(shape))
    ms.set_seed(0)
    assert_close(ms.jit(masks, fullgraph=True)(ops.ones(shape)), eager, 1e-6)
    scores = ((eager.asnumpy().reshape(4, -1) == 0) - p) / np.sqrt(p * (1 - p))
    shifted = [np.roll(scores, 1, 0), *(np.roll(scores, lag, 1) for lag in (1, 2, 3, 16, 512, 2048))]
    # Five standard errors.
    assert max(abs((scores * other).mean(1)).max() for other in (1, *shifted)) < 5 / 512


@pytest.mark.parametrize("dtype", [ms.int8, ms.uint8, ms.int32, ms.int64])
@pytest.mark.parametrize("bits", [0, 3, 7, 8, 70])
def test_right_shifts_in_a_graph(dtype, bits):
    x = ops.arange(-100, 100).astype(dtype)
    assert_close(
        ms.jit(ops.bitwise_right_shift, fullgraph=True)(x, bits), ops.bitwise_right_shift(x, bits), 0
    )


def test_dropout_in_place():
    x = ops.ones(40)
    assert mint.nn.Dropout(0.5, inplace=True).set_train()(x) is x
    assert set(x.asnumpy()) == {0, 2}
