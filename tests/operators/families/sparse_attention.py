"""Attention over chosen keys, against loops over single queries."""

import itertools

import numpy as np
from operators.record import Op, real
from scipy import special

F32, I32 = np.float32, np.int32
#: Two sequences, of 2 and 3 queries and of 4 and 6 keys.
QUERIES, KEYS = (2, 5), (4, 10)
SEQUENCE = [0, 0, 1, 1, 1]
CHOSEN = np.array(
    [[[0, 1], [1, 0]], [[1, -1], [0, 1]], [[2, 0], [1, 2]], [[0, 1], [2, 1]], [[1, 2], [2, 0]]], I32
)
#: The pages of two positions that hold those keys.
TABLE = np.array([[3, 0, -1], [4, 1, 2]], I32)
PLACES = [6, 7, 0, 1, 8, 9, 2, 3, 4, 5]


def own(x, row):
    return np.split(x, KEYS[:1])[SEQUENCE[row]]


def seen(x, row):
    """The keys up to a query's own, if the last query is at the last key."""
    return own(x, row)[: row + 1 - QUERIES[SEQUENCE[row]] or None]


def attended(q, k, v, keys_of, scale=0.5):
    y, largest, total = np.zeros((*q.shape[:2], v.shape[2])), np.zeros(q.shape[:2]), np.zeros(q.shape[:2])
    for row, head in np.ndindex(q.shape[:2]):
        keys, values = (keys_of(x[:, head // 2], row, head // 2) for x in (k, v))
        scores = scale * keys @ q[row, head]
        y[row, head], largest[row, head] = special.softmax(scores) @ values, scores.max()
        total[row, head] = np.exp(scores - scores.max()).sum()
    return y, largest, total


def chosen_among(keys_of):
    def chosen(x, row, head):
        return np.concatenate([keys_of(x, row)[2 * at : 2 * at + 2] for at in CHOSEN[row, head] if at >= 0])

    return chosen


def selected(q, k, v, _):
    y, *statistics = attended(q, k, v, chosen_among(own))
    return y, *(np.repeat(x[..., None], 8, -1) for x in statistics)


def paged(q, cache, values, q_rope, k_rope, *_):
    k, v = (x.reshape(10, 2, -1)[PLACES] for x in (np.concatenate([cache, k_rope], -1), values))
    y, *statistics = attended(np.concatenate([q, q_rope], -1), k, v, chosen_among(seen))
    return y, *(x.reshape(5, 2, 2).transpose(1, 0, 2) for x in statistics)


def compressed(q, k, v):
    y, *statistics = attended(q, k, v, lambda x, row, _: own(x, row))
    best = np.zeros((5, 2, 2), I32)
    for row, head in np.ndindex(5, 2):
        weights = special.softmax(0.5 * q[row, 2 * head : 2 * head + 2] @ own(k[:, head], row).T, -1).sum(0)
        importance = np.zeros(3)
        for block, m, n in itertools.product(range(3), range(2), range(2)):
            importance[block] += weights[2 * block - m - n] if 0 <= 2 * block - m - n < len(weights) else 0
        best[row, head] = np.argsort(-importance)[:2]
    return y, best, *(np.repeat(x[..., None], 8, -1) for x in statistics)


def indexed(q, k, w):
    best = np.full((2, 3, 1, 3), -1, I32)
    for batch, row in np.ndindex(2, 3):
        scores = np.maximum(k[batch, : row + 2, 0] @ q[batch, row].T, 0) @ w[batch, row]
        best[batch, row, 0, : row + 2] = np.argsort(-scores, kind="stable")[:3]
    return best


def heads():
    return real(5, 4, 3), real(10, 2, 3), real(10, 2, 2)


def select(op, q, k, v, chosen, lengths=KEYS):
    return op(q, k, v, chosen, 0.5, 4, 2, 2, actual_seq_qlen=QUERIES, actual_seq_kvlen=lengths)


def from_pages(op, q, k, v, q_rope, k_rope, chosen, table):
    lengths = {"actual_seq_lengths_query": QUERIES, "actual_seq_lengths_kv": (4, 6)}
    layouts = {"layout_query": "TND", "layout_kv": "PA_BSND", "block_table": table, "sparse_block_size": 2}
    return op(
        q, k, v, chosen, 0.5, query_rope=q_rope, key_rope=k_rope, attention_mode=2, **lengths, **layouts
    )


# The statistics of a softmax have no gradient, so a record of the first result alone checks that.
RECORDS = [
    Op(
        "ops.nsa_compress",
        lambda x, w: np.stack([(x[at : at + 3] * w[..., None]).sum(0) for at in (0, 4, 6)]),
        (real(10, 2, 2), real(3, 2)),
        lambda op, x, w: op(x, w, 3, 2, actual_seq_len=KEYS),
        misuse=(lambda op, x, w: op(x, w, 3, 2, actual_seq_len=(4, 9)), ValueError),
    ),
    Op(
        "ops.nsa_compress_attention",
        compressed,
        heads(),
        lambda op, *qkv: op(
            *qkv,
            0.5,
            4,
            2,
            1,
            2,
            2,
            actual_seq_qlen=QUERIES,
            actual_cmp_seq_kvlen=KEYS,
            actual_sel_seq_kvlen=(3, 6),
        ),
        dtype=(F32, I32, F32, F32),
        traits="no_gradient",
    ),
    Op(
        "ops.nsa_select_attention",
        lambda *inputs: selected(*inputs)[0],
        (*heads(), CHOSEN),
        lambda op, *inputs: select(op, *inputs)[0],
        misuse=(lambda op, *inputs: select(op, *inputs, (4, 11)), ValueError),
    ),
    Op(
        "ops.sparse_flash_attention",
        paged,
        (real(5, 4, 3), real(5, 2, 2, 3), real(5, 2, 2, 3), real(5, 4, 1), real(5, 2, 2, 1), CHOSEN, TABLE),
        from_pages,
        traits="no_gradient",
        misuse=(lambda op, *inputs: from_pages(op, *inputs[:-1], None), ValueError),
    ),
    Op(
        "ops.lightning_indexer",
        indexed,
        (real(2, 3, 4, 2), real(2, 4, 1, 2), real(2, 3, 4)),
        lambda op, *inputs: op(*inputs, sparse_count=3)[0],
        dtype=I32,
        traits="no_gradient",
        misuse=(lambda op, *inputs: op(*inputs, pre_tokens=1), ValueError),
    ),
]
