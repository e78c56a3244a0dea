"""The conventions of Ascend's attention kernels."""

import numpy as np
import pytest
from helpers import assert_close, normal
from scipy import special

import zoospore as ms
from zoospore import Tensor, nn, ops

Q, K, V, SHIFT = (normal(2, 2, 4, 4, seed=seed) for seed in range(4))
HIDDEN = np.arange(4) > np.arange(4)[:, None]


def attend(scores, v):
    return special.softmax(scores, -1) @ v


def scores_of(q, k):
    return np.asarray(q) @ np.asarray(k).swapaxes(-1, -2)


def flash(q, k, v, shift=None, mask=None, lengths=None, **band):
    attention = ops.FlashAttentionScore(2, scale_value=0.25, input_layout="BNSD", **band)
    return attention(q, k, v, shift, None, None, mask, None, lengths, lengths)[3]


BEFORE = attend((scores_of(Q, K) + SHIFT.asnumpy()) / 4, V.asnumpy())
AFTER = attend(scores_of(Q, K) / 4 + SHIFT.asnumpy(), V.asnumpy())


@pytest.fixture
def boost():
    yield lambda setting="on": ms.set_context(jit_config={"infer_boost": setting})
    ms.set_context(jit_config={"infer_boost": "off"})


def test_the_shift_is_scaled_except_under_infer_boost(mode, boost):
    function = mode(lambda *inputs: flash(*inputs))
    for setting, expected in [("off", BEFORE), ("on", AFTER), ("off", BEFORE)]:
        boost(setting)
        assert_close(function(Q, K, V, SHIFT), expected)


def test_infer_boost_for_one_function_or_cell():
    class Attention(nn.Cell):
        def construct(self, *inputs):
            return inner(*inputs)

        @ms.jit(infer_boost="on", fullgraph=True)
        def boosted(self, *inputs):
            return self(*inputs)

    inner, cell, inputs = ms.jit(flash), Attention(), (Q, K, V, SHIFT)
    assert_close(
        [cell.compile_and_run(*inputs), cell.boosted(*inputs), inner(*inputs)], [BEFORE, AFTER, BEFORE]
    )
    cell.set_jit_config(ms.JitConfig(infer_boost="on"))
    assert_close([cell.compile_and_run(*inputs), inner(*inputs)], [AFTER, BEFORE])


def test_masks_under_infer_boost(boost):
    scores, v = scores_of(Q, K) / 4, V.asnumpy()
    assert_close(flash(Q, K, V, next_tokens=0), attend(scores, v))
    boost()
    causal, mask = attend(np.where(HIDDEN, -np.inf, scores), v), Tensor(HIDDEN * -1e4, ms.float16)
    assert_close([flash(Q, K, V, next_tokens=0), flash(Q, K, V, None, mask)], [causal, causal])
    assert_close(flash(Q, K, V, SHIFT, mask), AFTER)
    assert_close(flash(Q, K, V, lengths=Tensor([4, 3]))[1], attend(scores[1, ..., :3], v[1, :, :3]))


#: Two sequences of up to four keys, in pages of two.
KEYS, VALUES = (x.transpose(1, 2).reshape(4, 2, 2, 4) for x in (K, V))
TABLE = Tensor([[0, 1], [2, 3]], ms.int32)


def paged(query, counts, mask=None, alibi=None, lengths=(4, 4), table=TABLE):
    table, lengths = table[: len(counts)], Tensor(lengths[: len(counts)], ms.int32)
    attention = ops.PagedAttention(2, 0.25, 2)
    return attention(query, KEYS, VALUES, table, lengths, None, None, mask, Tensor(counts, ms.int32), alibi)


@pytest.mark.parametrize("shape", [(2, 4), (2, 1, 4), (1, 1), (8, 8)])
def test_a_step_of_one_token_reads_no_mask(shape):
    mask = Tensor(np.arange(np.prod(shape)).reshape(shape) % 2 == 0).float()
    expected = attend(scores_of(Q[:, :, :1], K) / 4, V.asnumpy())[:, :, 0]
    assert_close(paged(Q[:, :, 0], [1, 1], mask), expected)


@pytest.mark.parametrize("batch", [1, 2])
def test_the_rows_of_a_mask_are_tokens_even_if_there_are_as_many_heads(batch, mode):
    q, hidden, alibi = Q[:batch, :, :2], np.stack([HIDDEN[:2], HIDDEN[2:]])[:batch], SHIFT[:batch, :, :2]
    scores = np.where(hidden[:, None], -np.inf, scores_of(q, K[:batch]) / 4 + alibi.asnumpy())
    expected, mask = attend(scores, V.asnumpy()[:batch]), Tensor(hidden * -1e4, ms.float32)

    def layouts(q, mask):
        packed = q.transpose(1, 2).reshape(-1, 8)
        return paged(q, [2] * batch, mask, alibi), paged(packed, [2] * batch, mask.reshape(-1, 4), alibi)

    assert_close(mode(layouts)(q, mask), [expected, expected.swapaxes(1, 2).reshape(-1, 8)])


def test_a_mask_applies_to_a_single_token_beside_a_longer_sequence():
    q, mask = Q[:, :, :2].transpose(1, 2).reshape(4, 2, 4)[:3], Tensor(HIDDEN[[2, 3, 0]])
    assert_close(paged(q, [2, 1], mask)[2], V[1, :, 0])


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"counts": [1, 1], "lengths": (4, 5)}, "context_lens"),
        ({"counts": [1, 1], "table": Tensor([[0, 1], [2, -1]], ms.int32)}, "context_lens"),
        ({"counts": [2, 1]}, "q_seq_lens"),
        ({"counts": [2], "mask": ops.zeros((3, 4))}, "attn_mask"),
    ],
)
def test_paged_inputs_that_contradict_each_other(arguments, named):
    with pytest.raises(ValueError, match=named):
        paged(Q[:, :, 0], **arguments)


def test_lengths_beyond_the_cache():
    def step(lengths, **padding):
        return ops.incre_flash_attention(
            Q[:, :, :1], [K], [V], None, lengths, num_heads=2, input_layout="BNSD", **padding
        )

    with pytest.raises(ValueError, match="length must be between zero and that of the sequence"):
        step(Tensor([4, 5]))
    found = step([1, 4], kv_padding_size=Tensor([1]))
    assert_close([found[0, :, 0], found[1]], [V[0, :, 2], np.zeros((2, 1, 4))])
