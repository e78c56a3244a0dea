"""New tensors, casts, copies and grids."""

import itertools

import numpy as np
from operators.record import Op, real, shaping, unary, whole

TESTED_ELSEWHERE = "ops.stop_gradient_ ops.RaggedRange"


def made(names, values, *arguments, dtype=np.float32, **fields):
    return Op(names, lambda: np.array(values), (), lambda op: op(*arguments), dtype, **fields)


def typed(names, values, call, **fields):
    """For an operator that takes a dtype, which an int32 input supplies."""
    return Op(names, lambda _: values, (whole(1),), lambda op, like: call(op, like.dtype), **fields)


RECORDS = [
    made(
        "ops.zeros mint.zeros mint.empty", np.zeros((2, 3)), (2, 3), misuse=(lambda op: op((-2,)), ValueError)
    ),
    made("ops.ones mint.ones", np.ones(3), 3),
    typed("ops.Zeros", np.zeros((2, 1)), lambda op, dtype: op((2, 1), dtype)),
    typed("ops.Ones", np.ones((2, 1)), lambda op, dtype: op((2, 1), dtype)),
    made("ops.full", np.full(2, 2), (2,), 2.7, dtype=np.int64),
    made("mint.full", np.full(2, 2.7), (2,), 2.7),
    typed("ops.fill ops.Fill", np.full((2, 2), 7), lambda op, dtype: op(dtype, (2, 2), 7)),
    Op("ops.FillV2", lambda value: np.full((2, 3), value), (real(),), lambda op, value: op((2, 3), value)),
    unary("ops.zeros_like ops.ZerosLike mint.zeros_like mint.empty_like", np.zeros_like),
    unary("ops.ones_like ops.OnesLike mint.ones_like", np.ones_like),
    unary(
        "ops.full_like ops.fills ops.Fills mint.full_like Tensor.fill Tensor.fills",
        lambda x: np.full_like(x, 2.5),
        call=lambda op, x: op(x, 2.5),
    ),
    Op(
        "Tensor.new_zeros Tensor.new_empty",
        lambda _: np.zeros((2, 1)),
        (whole(3),),
        lambda op, x: op(x, (2, 1)),
    ),
    shaping("Tensor.new_ones", lambda _: np.ones(3), 3),
    shaping("Tensor.new_full", lambda _: np.full(3, -4), (3,), -4),
    made("ops.eye mint.eye", np.eye(2, 3), 2, 3),
    typed("ops.Eye", np.eye(3, 2), lambda op, dtype: op(3, 2, dtype)),
    made(
        "ops.arange mint.arange ops.range ops.Range ops.tensor_range",
        np.arange(7, 1, -2),
        *(7, 1, -2),
        dtype=np.int64,
        misuse=(lambda op: op(0, 1, 0), ValueError),
    ),
    made(
        "ops.range", np.arange(0, 1, 0.25), 0.0, 1.0, 0.25, misuse=(lambda op: op(0, 9, 1, 8), RuntimeError)
    ),
    made("ops.linspace mint.linspace", np.linspace(1, 2, 5), 1.0, 2.0, 5),
    Op(
        "ops.LinSpace",
        lambda a, b: np.linspace(a, b, 4),
        (real(), real()),
        lambda op, a, b: op(a, b, 4),
        differs="It gives the bounds no gradient.",
    ),
    made("ops.logspace", np.logspace(-1, 2, 4, base=2), -1.0, 2.0, 4, 2),
    Op(
        "ops.LogSpace",
        lambda a, b: np.logspace(a, b, 3, base=2),
        (real(), real()),
        attributes=(3, 2),
        traits="no_gradient",
    ),
    Op("ops.meshgrid", lambda *v: np.meshgrid(*v), (real(2), real(3), real(1))),
    Op("mint.meshgrid", lambda *v: np.meshgrid(*v, indexing="ij"), (real(2), real(3))),
    Op("ops.Meshgrid", lambda *v: np.meshgrid(*v), (real(2), real(3)), lambda op, *v: op(v)),
    Op("ops.cartesian_prod", lambda *v: np.array([*itertools.product(*v)]), (real(2), real(3))),
    shaping("ops.combinations", lambda x: np.array([*itertools.combinations(x, 3)]), 3, shape=(4,)),
    shaping(
        "ops.combinations",
        lambda x: np.array([*itertools.combinations_with_replacement(x, 2)]),
        *(2, True),
        shape=(3,),
    ),
    shaping("ops.vander", lambda x: np.vander(x, 4), 4, shape=(3,)),
    Op("ops.vander", np.vander, (whole(3),), dtype=np.int64),
    made("ops.tril_indices", np.array(np.tril_indices(3, -1, 4)), 3, 4, -1, dtype=np.int64),
    made("ops.triu_indices", np.array(np.triu_indices(3, 1, 4)), 3, 4, 1, dtype=np.int64),
    made("ops.TrilIndices", np.array(np.tril_indices(3, 1, 4)), dtype=np.int32, attributes=(3, 4, 1)),
    made("ops.TriuIndices", np.array(np.triu_indices(4, 0, 2)), dtype=np.int32, attributes=(4, 2)),
    Op(
        "ops.sequence_mask",
        lambda n: np.arange(5) < n[..., None],
        (whole(2, 3),),
        lambda op, n: op(n, 5),
        bool,
    ),
    Op(
        "ops.sequence_mask",
        lambda n: np.arange(n.max()) < n[:, None],
        (whole(3),),
        dtype=bool,
    ),
    Op("ops.one_hot", lambda i: i[:, None] == np.arange(6), (whole(7),), lambda op, i: op(i, 6), np.int64),
    Op(
        "ops.OneHot",
        lambda i, on, off: np.where(np.arange(4)[:, None] == i, on, off),
        (whole(5, below=4), real(), real()),
        lambda op, i, on, off: op(i, 4, on, off),
        attributes=(0,),
        traits="no_gradient",
    ),
    Op("mint.nn.functional.one_hot", lambda i: np.eye(9)[i], (whole(4),), lambda op, i: op(i, 9)),
    Op("mint.nn.functional.one_hot", lambda i: np.eye(i.max() + 1)[i], (whole(4),), traits="sized_by_values"),
    made("ops.scalar_to_tensor ops.ScalarToTensor ops.scalar_to_array ops.ScalarToArray", 3, 3),
    made("ops.tuple_to_array ops.TupleToArray", [1, 2], (1, 2), dtype=np.int32),
    made("ops.tuple_to_array", [1.5, 2], (1.5, 2)),
    Op(
        "ops.cast ops.Cast",
        lambda x, _: np.trunc(x),
        (real(5) * 4, whole(1)),
        lambda op, x, like: op(x, like.dtype),
        np.int32,
    ),
    Op("ops.DType", lambda x: x, (whole(2),), lambda op, x: x.float().astype(op(x))),
    unary("ops.deepcopy ops.identity ops.Identity mint.clone Tensor.clone Tensor.copy", lambda x: x),
    Op("ops.IdentityN", lambda *both: both, (real(2), real(3)), lambda op, *both: op(both)),
    unary("ops.stop_gradient ops.StopGradient", lambda x: x, traits="no_gradient"),
    Op("ops.shape ops.shape_ ops.Shape", np.shape, (whole(2, 3),), traits="no_vmap"),
    Op("ops.size ops.numel ops.Size", np.size, (whole(2, 3),), traits="no_vmap"),
    Op("ops.rank ops.Rank", np.ndim, (whole(2, 3),), traits="no_vmap"),
    Op(
        "ops.dyn_shape ops.TensorShape ops.DynamicShape",
        lambda x: np.array(x.shape),
        (whole(2, 3),),
        dtype=np.int64,
    ),
    Op("mint.item", np.ndarray.item, (whole(1),), traits="no_vmap"),
]
