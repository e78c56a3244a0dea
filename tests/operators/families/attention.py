"""Attention and the other operators of large models."""

import numpy as np
from operators.record import Op, real, uniform
from scipy import ndimage, special

ROWS, COLUMNS = np.arange(3)[:, None], np.arange(4)
MASK = np.array([[0, 1, 0, 0], [1, 0, 0, 1], [0, 0, 0, 1]], bool)
BITS = np.array([0b10110111, 0b01101110, 0b11111001], np.uint8)
TABLE, LENGTHS = np.array([[2, 0], [1, -1]], np.int32), np.array([3, 2], np.int32)


def scores(q, k, hidden=False, bias=0):
    """Of arrays (batch, head, position, feature), with a scale of one half."""
    k = np.repeat(k, q.shape[1] // k.shape[1], 1)
    return np.where(hidden, -np.inf, q @ k.swapaxes(2, 3) / 2 + bias)


def attend(q, k, v, hidden=False, bias=0, kept=1):
    return special.softmax(scores(q, k, hidden, bias), 3) * kept @ np.repeat(v, q.shape[1] // v.shape[1], 1)


def heads(batch=2, queries=3):
    return real(batch, 2, queries, 2), real(batch, 1, 4, 2), real(batch, 1, 4, 2)


def split(x):
    """From (batch, position, features), in heads of two features."""
    return x.reshape(*x.shape[:2], -1, 2).swapaxes(1, 2)


def joined(y):
    return y.swapaxes(1, 2).reshape(len(y), y.shape[2], -1)


def flash(hidden, **settings):
    return Op(
        "ops.flash_attention_score",
        lambda q, k, v, mask: attend(q, k, v, hidden),
        (*heads(), MASK),
        lambda op, q, k, v, mask: op(
            q, k, v, 2, attn_mask=mask, scalar_value=0.5, input_layout="BNSD", **settings
        ),
    )


def packed(q, k, v):
    q, k, v = (x.swapaxes(0, 1)[None] for x in (q, k, v))
    first = attend(q[:, :, :1], k[:, :, :2], v[:, :, :2])
    second = attend(q[:, :, 1:], k[:, :, 2:], v[:, :, 2:], np.arange(3) > np.arange(2)[:, None] + 1)
    return np.concatenate([first, second], 2)[0].swapaxes(0, 1)


def statistics(logits):
    peak = logits.max(3, keepdims=True)
    return peak.repeat(8, 3), np.exp(logits - peak).sum(3, keepdims=True).repeat(8, 3)


def alibi(q, k, v, slopes):
    bias = -slopes[:, None, None] * abs(ROWS + 1 - COLUMNS)
    return attend(q, k, v, bias=bias), *statistics(scores(q, k, bias=bias))


def ring(old, old_peak, old_sum, new, new_peak, new_sum):
    peak, masses = np.maximum(old_peak, new_peak), (old_sum * np.exp(old_peak), new_sum * np.exp(new_peak))
    merged = sum(split(y.swapaxes(0, 1)) * mass[..., :1] for y, mass in zip((old, new), masses, strict=True))
    return joined(merged / sum(masses)[..., :1]).swapaxes(0, 1), peak, sum(masses) / np.exp(peak)


def prompt(q, k, v):
    queries, keys = np.array([3, 2]).reshape(2, 1, 1, 1), np.array([4, 2]).reshape(2, 1, 1, 1)
    return attend(q, k, v, ROWS + keys - queries < COLUMNS) * (queries > ROWS)


def unpaged(pages):
    return pages[TABLE].reshape(2, 4, 1, 2).swapaxes(1, 2)


def paged(q, k, v, bias=0):
    return attend(q[:, :, None], unpaged(k), unpaged(v), LENGTHS.reshape(2, 1, 1, 1) <= COLUMNS, bias)[
        :, :, 0
    ]


def trapezoid(q, k, v, *_):
    owner, seen = [0, 0, 1], np.array([2, 3, 2]).reshape(3, 1, 1, 1)
    return attend(q[:, :, None], unpaged(k)[owner], unpaged(v)[owner], seen <= COLUMNS)[:, :, 0]


def cached(key, value, keys, values, slots):
    for rows, pages in ((key, keys), (value, values)):
        pages.reshape(6, 1, 2)[slots[slots >= 0]] = rows[slots >= 0]
    return keys, values


def turned(x, cos, sin, interleaved):
    swapped = x[..., [1, 0, 3, 2]] * [-1, 1, -1, 1] if interleaved else x[..., [2, 3, 0, 1]] * [-1, -1, 1, 1]
    return x * cos + swapped * sin


def rotary(cos_format):
    def reference(q, k, cos, sin, places):
        angles = [table[places if cos_format < 2 else slice(None)][:, None] for table in (cos, sin)]
        return [turned(x.reshape(2, 3, -1, 4), *angles, cos_format % 2).reshape(x.shape) for x in (q, k)]

    inputs = real(2, 3, 8), real(2, 3, 4), real(3, 4), real(3, 4), np.array([2, 0, 0], np.int32)
    return Op("ops.ApplyRotaryPosEmb", reference, inputs, attributes=(cos_format,))


def deformable(value, sizes, starts, places, weight):
    result = np.zeros((1, 3, 2, 2))
    for query, head, level, point, feature in np.ndindex(3, 2, 2, 2, 2):
        plane = value[0, starts[level] :, head, feature][: sizes[level].prod()].reshape(sizes[level])
        at = places[0, query, head, level, point, ::-1] * sizes[level] - 0.5
        sample = ndimage.map_coordinates(plane, at[:, None], order=1, mode="grid-constant")[0]
        result[0, query, head, feature] += weight[0, query, head, level, point] * sample
    return result.reshape(1, 3, 4)


EXPERTS, PLACES = np.array([[2, 0], [0, 1], [0, 2]], np.int32), np.array([4, 0, 1, 3, 2, 5], np.int32)
COUNTED = np.float32, np.int32, np.int32

RECORDS = [
    flash(MASK | (COLUMNS < ROWS - 1), pre_tokens=1),
    flash(COLUMNS > ROWS, sparse_mode=2),
    flash((COLUMNS > ROWS + 1) | (COLUMNS < ROWS), sparse_mode=4, pre_tokens=1, next_tokens=0),
    flash(
        MASK | (COLUMNS > ROWS + 1) & (np.array([1, 3]).reshape(2, 1, 1, 1) <= COLUMNS),
        sparse_mode=5,
        prefix=(1, 3),
    ),
    Op(
        "ops.flash_attention_score",
        lambda q, k, v, shift, bits: joined(
            attend(
                *map(split, (q, k, v)),
                False,
                shift / 2,
                np.unpackbits(bits, bitorder="little").reshape(2, 3, 4) / 0.8,
            )
        ),
        (real(1, 3, 4), real(1, 4, 2), real(1, 4, 2), real(1, 2, 3, 4), BITS),
        lambda op, q, k, v, *rest: op(q, k, v, 2, *rest, keep_prob=0.8, scalar_value=0.5),
        misuse=(lambda op, q, k, v, *rest: op(q, k, v[:, 1:], 2), RuntimeError),
    ),
    Op(
        "ops.flash_attention_score",
        packed,
        (real(3, 2, 2), real(5, 1, 2), real(5, 1, 2)),
        lambda op, *inputs: op(
            *inputs,
            2,
            actual_seq_qlen=(1, 3),
            actual_seq_kvlen=(2, 5),
            scalar_value=0.5,
            input_layout="TND",
            sparse_mode=3,
        ),
        misuse=(lambda op, *inputs: op(*inputs, 2, input_layout="TND"), ValueError),
    ),
    Op(
        "ops.FlashAttentionScore",
        lambda q, k, v, mask: (*statistics(scores(q, k, mask)), np.zeros(0), attend(q, k, v, mask)),
        (*heads(), MASK),
        lambda op, q, k, v, mask: op(q, k, v, None, None, None, mask),
        attributes={"head_num": 2, "scale_value": 0.5, "input_layout": "BNSD"},
        traits="no_gradient",
    ),
    Op(
        "ops.speed_fusion_attention",
        lambda q, k, v, pse: joined(
            attend(*(split(x.swapaxes(0, 1)) for x in (q, k, v)), bias=pse / 2)
        ).swapaxes(0, 1),
        (real(3, 2, 4), real(4, 2, 2), real(4, 2, 2), real(1, 2, 3, 4)),
        lambda op, q, k, v, pse: op(q, k, v, 2, "SBH", pse=pse, scale=0.5)[0],
    ),
    Op(
        "ops.speed_fusion_attention",
        alibi,
        (*heads(), real(2)),
        lambda op, q, k, v, pse: op(q, k, v, 2, "BNSD", pse=pse, scale=0.5, pse_type=2, q_start_idx=[1])[:3],
        traits="no_gradient",
    ),
    Op(
        "ops.ring_attention_update",
        ring,
        tuple(x for _ in range(2) for x in (real(3, 1, 4), *statistics(real(1, 2, 3, 4)))),
    ),
    Op(
        "ops.prompt_flash_attention",
        prompt,
        heads(),
        lambda op, *inputs: op(
            *inputs,
            None,
            [3, 2],
            [4, 2],
            num_heads=2,
            scale_value=0.5,
            input_layout="BNSD",
            num_key_value_heads=1,
            sparse_mode=3,
        ),
        misuse=(lambda op, *inputs: op(*inputs, num_heads=3, input_layout="BNSD"), RuntimeError),
    ),
    Op(
        "ops.incre_flash_attention",
        lambda q, k, v, *_: paged(q.reshape(2, 2, 2), k, v).reshape(2, 1, 4),
        (real(2, 1, 4), real(3, 2, 2), real(3, 2, 2), LENGTHS, TABLE),
        lambda op, q, k, v, lengths, table: op(
            q,
            [k],
            [v],
            None,
            lengths,
            block_table=table,
            num_heads=2,
            scale_value=0.5,
            num_key_value_heads=1,
            block_size=2,
        ),
    ),
    Op(
        "ops.incre_flash_attention",
        lambda q, k, v, scale, offset, padding: attend(
            q, *((x + offset[at]) * scale[at] for at, x in enumerate((k, v))), COLUMNS % 3 == 0
        ),
        (
            heads(queries=1)[0],
            *(real(2, 2, 1, 4, 2) * 3).astype(np.int8),
            real(2, 1, 1, 2),
            real(2, 1, 1, 2),
            np.ones(1, np.int64),
        ),
        lambda op, q, k, v, scale, offset, padding: op(
            q,
            [k],
            [v],
            None,
            [2],
            antiquant_scale=scale,
            antiquant_offset=offset,
            kv_padding_size=padding,
            num_heads=2,
            input_layout="BNSD",
            scale_value=0.5,
            num_key_value_heads=1,
        ),
        traits="no_gradient",
    ),
    Op(
        "ops.fused_infer_attention_score",
        lambda q, k, v, shift, mask: (
            attend(q, k, v, mask, shift).swapaxes(1, 2),
            special.logsumexp(scores(q, k, mask, shift), 3, keepdims=True),
        ),
        (*heads(), real(1, 2, 3, 4), MASK),
        lambda op, q, k, v, shift, mask: op(
            q,
            k,
            v,
            pse_shift=shift,
            atten_mask=mask,
            num_heads=2,
            scale=0.5,
            input_layout="BNSD_BSND",
            num_key_value_heads=1,
            softmax_lse_flag=True,
        ),
    ),
    Op(
        "ops.PagedAttention",
        lambda q, k, v, *_: paged(q, k, v),
        (real(2, 2, 2), real(3, 2, 1, 2), real(3, 2, 1, 2), TABLE, LENGTHS),
        attributes=(2, 0.5, 1),
        misuse=(lambda op, q, k, v, table, lengths: op(q, k, v, table + 3, lengths), IndexError),
    ),
    Op(
        "ops.PagedAttention",
        trapezoid,
        (real(3, 2, 2), real(3, 2, 1, 2), real(3, 2, 1, 2), TABLE, LENGTHS, np.array([2, 1], np.int32)),
        lambda op, *inputs: op(*inputs[:5], q_seq_lens=inputs[5]),
        attributes=(2, 0.5, 1, "DEFAULT", "TRAPEZOIDAL"),
    ),
    Op(
        "ops.PagedAttentionMask",
        lambda q, k, v, table, lengths, bias: paged(q, k, v, bias),
        (real(2, 2, 2), real(3, 2, 1, 2), real(3, 2, 1, 2), TABLE, LENGTHS, real(2, 2, 1, 4)),
        lambda op, *inputs: op(*inputs[:5], None, None, inputs[5]),
        attributes=(2, 0.5, 1),
    ),
    Op(
        "ops.ReshapeAndCache",
        cached,
        (real(3, 1, 2), real(3, 1, 2), real(3, 2, 1, 2), real(3, 2, 1, 2), np.array([3, -1, 0], np.int32)),
        lambda op, *inputs: (op(*inputs), *inputs[2:4])[1:],
        traits="writes",
    ),
    *(
        Op(
            "ops.rotary_position_embedding",
            lambda *inputs, mode=mode: turned(*inputs, mode),
            (real(2, 2, 3, 4), real(1, 1, 3, 4), real(1, 1, 3, 4)),
            lambda op, *inputs, mode=mode: op(*inputs, mode),
            misuse=(lambda op, x, cos, sin: op(x[:, :, 1:], cos, sin), ValueError),
        )
        for mode in (0, 1)
    ),
    rotary(1),
    rotary(2),
    Op(
        "ops.multi_scale_deformable_attn_function",
        deformable,
        (
            real(1, 8, 2, 2),
            np.array([[2, 3], [1, 2]]),
            np.array([0, 6]),
            uniform(-0.2, 1.2, 1, 3, 2, 2, 2, 2),
            real(1, 3, 2, 2, 2),
        ),
    ),
    Op(
        "ops.moe_token_permute",
        lambda x, experts: (x[[0, 1, 2, 1, 0]], PLACES),
        (real(3, 2), EXPERTS),
        lambda op, *inputs: op(*inputs, 5),
        dtype=COUNTED[:2],
        misuse=(lambda op, x, experts: op(x, experts[1:]), RuntimeError),
    ),
    Op(
        "ops.moe_token_unpermute",
        lambda x, places, probs: (np.vstack([x, [0, 0]])[places].reshape(3, 2, 2) * probs[..., None]).sum(1),
        (real(5, 2), PLACES, real(3, 2)),
    ),
    Op(
        "ops.moe_init_routing_v2",
        lambda x, experts: (x[[0, 1, 2, 1]], PLACES, np.array([3, 4, 6])),
        (real(3, 2), EXPERTS),
        lambda op, *inputs: op(*inputs, 4, 0, 3, 0, 1, False),
        dtype=COUNTED,
    ),
    Op(
        "ops.moe_init_routing_v2",
        lambda x, experts: (
            np.vstack([x, [0, 0]])[[[0, 1], [1, 3], [0, 2]]],
            np.array([4, 0, 1, 2, -1, 5]),
            np.array([3, 1, 2]),
        ),
        (real(3, 2), EXPERTS),
        lambda op, *inputs: op(*inputs, 0, 2, 3, 1, 0, True),
        dtype=COUNTED,
    ),
]
