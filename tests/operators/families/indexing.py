"""Reads and writes at indices."""

import numpy as np
from operators.record import Op, mask, positive, real, shaping, whole

UFUNCS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}
ROWS, REPEATED_ROWS = np.int32([2, 0]), np.int32([2, 0, 2])
POINTS, REPEATED_POINTS = np.int32([[1, 2], [0, 1]]), np.int32([[1, 2], [0, 1], [1, 2]])
NEGATIVE_INDEX = "Its gradient leaves out negative indices."
ZERO_GRADIENT = "Its gradient is zero."
COLUMNS = np.int32([[3, -4], [1, 2]])


def changed(x, index, values, how="update"):
    result = x.copy()
    if how == "update":
        result[index] = values
    else:
        UFUNCS[how].at(result, index, values)
    return result


def along_rows(index):
    return np.arange(len(index))[:, None], index


def writing(names, reference, inputs, call=lambda op, *tensors: op(*tensors), **fields):
    """The result and the first input must both hold the new values."""
    return Op(
        names,
        lambda *arrays: [reference(*arrays)] * 2,
        inputs,
        lambda op, x, *others: (call(op, x, *others), x),
        traits="writes",
        **fields,
    )


def scatters(how):
    rows, points = (ROWS, POINTS) if how == "update" else (REPEATED_ROWS, REPEATED_POINTS)
    also = {"update": "", "add": "Tensor.scatter_add ops.ScatterNonAliasingAdd"}.get(
        how, f"Tensor.scatter_{how}"
    )
    slices = real(2, 3, 2), points, positive(len(points), 2)

    def at_points(x, index, updates):
        return changed(x, tuple(index.T), updates, how)

    yield Op(
        f"ops.tensor_scatter_{how} ops.TensorScatter{how.title()} {also}",
        at_points,
        slices,
        misuse=(lambda op, x, index, updates: op(x, index.flip((1,)), updates), RuntimeError),
        differs="Its gradient ignores that an index is repeated." if how in ("mul", "div") else "",
    )
    yield writing(f"ops.scatter_nd_{how} ops.ScatterNd{how.title()}", at_points, slices)
    yield writing(
        f"ops.scatter_{how} ops.Scatter{how.title()}",
        lambda x, index, updates: changed(x, index, updates, how),
        (real(3, 2), rows, positive(len(rows), 2)),
        misuse=(lambda op, x, index, updates: op(x, index - 1, updates), RuntimeError),
    )


def by_axis(op, x, *others):
    return op(x, 1, *others)


def axis_last(op, *tensors):
    return op(*tensors, 1)


def columns_added(x, index, source):
    return changed(x, np.s_[:, index], source, "add")


def masked_scatter(x, chosen, source):
    chosen = np.broadcast_to(chosen, x.shape)
    return changed(x, chosen, source.ravel()[: chosen.sum()])


ELEMENTS = real(3, 4), COLUMNS, real(2, 2)
REPEATED_ELEMENTS = real(3, 4), np.int32([[3, 3], [1, -1]]), real(2, 2)
SLICES = real(2, 3), REPEATED_ROWS, real(2, 3)
MASKED = real(2, 3), np.array([True, False, True]), real(3, 2)

READS = [
    Op(
        "ops.gather ops.Gather ops.GatherV2 ops.SparseGatherV2 Tensor.gather",
        lambda x, i: x.take(i, 1),
        (real(2, 4, 3), whole(2, 5, below=8) - 4),
        axis_last,
        misuse=(lambda op, x, i: op(x, i - 5, 1), RuntimeError),
        differs=NEGATIVE_INDEX,
    ),
    Op(
        "ops.gather",
        lambda x, i: np.stack([x[b].take(i[b], 1) for b in range(2)]),
        (real(2, 3, 4, 2), whole(2, 5, below=4)),
        lambda op, x, i: op(x, i, 2, 1),
    ),
    Op(
        "ops.gather_elements ops.gather_d ops.GatherD mint.gather Tensor.gather Tensor.gather_elements",
        lambda x, i: np.take_along_axis(x, i, 1),
        (real(2, 4), whole(2, 5, below=8) - 4),
        by_axis,
        misuse=(lambda op, x, i: op(x, 1, i + 8), RuntimeError),
    ),
    Op(
        "ops.gather_nd ops.GatherNd Tensor.gather_nd",
        lambda x, i: x[tuple(i.T)],
        (real(2, 3, 2), REPEATED_POINTS),
        misuse=(lambda op, x, i: op(x, i - 1), RuntimeError),
    ),
    Op(
        "ops.index_select mint.index_select Tensor.index_select",
        lambda x, i: x[:, i],
        (real(2, 3), REPEATED_ROWS - 1),
        by_axis,
        differs=NEGATIVE_INDEX,
    ),
    Op("ops.take mint.take Tensor.take", np.take, (real(2, 3), COLUMNS)),
    Op(
        "Tensor.take",
        lambda x, i: x.take(i, 1, mode="wrap"),
        (real(2, 3), whole(4)),
        lambda op, x, i: op(x, i, 1, "wrap"),
    ),
    Op("Tensor.take", lambda x, i: x.take(i, mode="clip"), (real(3), whole(4))),
    Op("Tensor.choose", lambda i, x: i.choose(x, mode="clip"), (whole(2, 4, below=5) - 1, real(3, 4))),
    Op(
        "ops.masked_select ops.MaskedSelect mint.masked_select Tensor.masked_select",
        lambda x, m: x[m],
        (real(3, 5), mask(3, 5)),
        traits="sized_by_values",
    ),
    Op(
        "ops.EmbeddingLookup",
        lambda x, i: np.pad(x, ((2, 4), (0, 0)))[i],
        (real(3, 2), np.int32([[0, 2], [4, 8]])),
        lambda op, x, i: op(x, i, 2),
        differs="Its gradient has the shape of the picked rows, not of the table.",
    ),
    Op(
        "ops.SubAndFilter",
        lambda _: (np.array([0, 2]), np.array([1, 3])),
        (np.int32([1, 4, 7, 6]),),
        lambda op, i: op(i, 3, 4),
        traits="sized_by_values",
    ),
    Op("ops.MapUniform", lambda key: key % 2 * 5 + key // 2, (whole(6),), lambda op, key: op(key, 5, 2)),
]

ALONG_AN_AXIS = [
    Op(
        "mint.scatter Tensor.scatter ops.scatter",
        lambda x, i, src: changed(x, along_rows(i), src),
        ELEMENTS,
        by_axis,
        misuse=(lambda op, x, i, src: op(x, 1, i, src[:1]), ValueError),
    ),
    Op(
        "mint.scatter",
        lambda x, i: changed(x, along_rows(i), 7),
        ELEMENTS[:2],
        lambda op, x, i: op(x, 1, i, 7.0),
    ),
    Op(
        "mint.scatter_add Tensor.scatter_add",
        lambda x, i, src: changed(x, along_rows(i), src[:2, :2], "add"),
        (*REPEATED_ELEMENTS[:2], real(3, 3)),
        by_axis,
        misuse=(lambda op, x, i, src: op(x, 1, i + 1, src), RuntimeError),
    ),
    Op(
        "ops.tensor_scatter_elements",
        lambda x, i, src: changed(x, along_rows(i), src, "add"),
        REPEATED_ELEMENTS,
        lambda op, *tensors: op(*tensors, 1, "add"),
    ),
    Op(
        "ops.TensorScatterElements",
        lambda x, i, src: changed(x, 1, src[1]),
        (real(3), np.int32([3, -2, -4]), real(3)),
        differs="It drops every update after one that is out of range.",
    ),
    Op(
        "ops.ScatterAddWithAxis",
        lambda x, i, src: changed(x, along_rows(i), src, "add"),
        REPEATED_ELEMENTS,
        attributes=(1,),
    ),
    writing("Tensor.scatter_", lambda x, i, src: changed(x, along_rows(i), src), ELEMENTS, by_axis),
    writing(
        "Tensor.scatter_",
        lambda x, i: changed(x, along_rows(i), 3, "mul"),
        REPEATED_ELEMENTS[:2],
        lambda op, x, i: op(x, 1, i, value=3, reduce="multiply"),
    ),
    writing(
        "Tensor.scatter_add_",
        lambda x, i, src: changed(x, along_rows(i), src, "add"),
        REPEATED_ELEMENTS,
        by_axis,
    ),
    Op(
        "mint.index_add Tensor.index_add",
        lambda x, i, source: columns_added(x, i, 2 * source),
        SLICES,
        lambda op, x, i, source: op(x, 1, i, source, alpha=2),
        misuse=(lambda op, x, i, source: op(x, 0, i, source), ValueError),
    ),
    writing("Tensor.index_add_", columns_added, SLICES, by_axis),
    writing("ops.index_add ops.inplace_index_add Tensor.index_add", columns_added, SLICES, axis_last),
    writing("ops.IndexAdd ops.InplaceIndexAdd", columns_added, SLICES, attributes=(1,)),
    writing(
        "Tensor.index_copy_",
        lambda x, i, source: changed(x, np.s_[:, i], source),
        (real(2, 3), ROWS, real(2, 2)),
        by_axis,
    ),
    Op(
        "ops.index_fill ops.IndexFill Tensor.index_fill",
        lambda x, i, value: changed(x, np.s_[:, i], value),
        (real(2, 4), ROWS - 1, real()),
        by_axis,
        differs="Its gradient for a 0-d value is zero.",
    ),
    writing(
        "Tensor.index_fill_",
        lambda x, i: changed(x, i, 7),
        (real(3, 2), REPEATED_ROWS),
        lambda op, x, i: op(x, 0, i, 7),
    ),
    *(
        record
        for how in ("update", "add", "sub")
        for reference in [lambda x, v, how=how: changed(x, ROWS, v, how)]
        for record in (
            Op(
                f"ops.inplace_{how}",
                reference,
                (real(3, 2), real(2, 2)),
                lambda op, x, v: op(x, v, (2, 0)),
                differs=ZERO_GRADIENT,
            ),
            Op(
                f"ops.Inplace{how.title()}",
                reference,
                (real(3, 2), real(2, 2)),
                attributes=((2, 0),),
                differs=ZERO_GRADIENT,
            ),
        )
    ),
    Op(
        "Tensor.inplace_update",
        lambda x, v: changed(x, -1, v),
        (real(3, 2), real(1, 2)),
        lambda op, x, v: op(x, v, -1),
        differs=ZERO_GRADIENT,
    ),
    Op("ops.InplaceUpdateV2", changed, (real(3, 2), ROWS, real(2, 2)), differs=ZERO_GRADIENT),
    Op(
        "ops.select_scatter Tensor.select_scatter",
        lambda x, src: changed(x, np.s_[:, -1], src),
        (real(2, 3), real(2)),
        lambda op, x, src: op(x, src, 1, -1),
        misuse=(lambda op, x, src: op(x, src, 0, 0), ValueError),
    ),
    Op(
        "ops.slice_scatter Tensor.slice_scatter",
        lambda x, src: changed(x, np.s_[:, 1::2], src),
        (real(2, 5), real(2, 2)),
        lambda op, x, src: op(x, src, 1, 1, None, 2),
    ),
]

AT_POINTS = [
    *(record for how in ("update", *UFUNCS) for record in scatters(how)),
    Op(
        "ops.scatter_nd ops.ScatterNd",
        lambda i, updates: changed(np.zeros((2, 3)), tuple(i.T), updates, "add"),
        (REPEATED_POINTS, real(3)),
        lambda op, i, updates: op(i, updates, (2, 3)),
        misuse=(lambda op, i, updates: op(i, updates[:2], (2, 3)), ValueError),
    ),
    Op(
        "Tensor.index_put",
        lambda x, i, v: changed(x, (i, i), v),
        (real(3, 3), ROWS, real(2)),
        lambda op, x, i, v: op(x, [i, i], v),
    ),
    Op(
        "ops.IndexPut",
        lambda x, i, v: changed(x, i, v, "add"),
        (real(3), REPEATED_ROWS, real(1)),
        lambda op, x, i, v: op(x, v, [i]),
        attributes=(1,),
    ),
    writing(
        "Tensor.index_put_",
        lambda x, i, v: changed(x, (i, i), v, "add"),
        (real(3, 3), REPEATED_ROWS, real(3)),
        lambda op, x, i, v: op(x, (i, i), v, True),
    ),
    writing(
        "ops.put_ Tensor.put_",
        lambda x, i, source: changed(x.ravel(), i, source.ravel(), "add").reshape(x.shape),
        (real(2, 2), REPEATED_ROWS - 1, real(3, 1)),
        lambda op, *tensors: op(*tensors, True),
    ),
    Op(
        "ops.MaskedScatter Tensor.masked_scatter",
        masked_scatter,
        MASKED,
        misuse=(lambda op, x, m, source: op(x, m, source[0]), RuntimeError),
    ),
    writing("Tensor.masked_scatter_", masked_scatter, MASKED),
    writing("ops.CopyWithSlice", lambda x, y: y, (real(2, 3), real(2, 3))),
    shaping("Tensor.itemset", lambda x: changed(x, (1, 0, 1), 7), 5, 7),
    shaping("Tensor.itemset", lambda x: changed(x, (0, 0, 3), 7), (0, 0, 3), 7),
]

RECORDS = [*READS, *ALONG_AN_AXIS, *AT_POINTS]
