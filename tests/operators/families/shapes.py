"""Views, cuts, joins, padding, diagonals and blocks."""

import numpy as np
import scipy.linalg
from operators.record import Op, real, shaping, whole

CUBE, MATRIX, IMAGES = (2, 3, 4), (3, 4), (2, 8, 2, 4)


def refused(*settings, error=ValueError):
    return lambda op, x: op(x, *settings), error


def joining(names, reference, shapes, *settings, **fields):
    inputs = tuple(real(*shape) for shape in shapes)
    return Op(
        names, lambda *parts: reference(parts), inputs, lambda op, *parts: op(parts, *settings), **fields
    )


def padded(*pairs, **options):
    return lambda x: np.pad(x, [(0, 0)] * (x.ndim - len(pairs)) + list(pairs), **options)


def complex_values(*shape):
    return (real(*shape) + 1j * real(*shape)).astype(np.complex64)


def reverse_sequence(x, lengths):
    rows = [np.concatenate([x[:n, b][::-1], x[n:, b]]) for b, n in enumerate(lengths)]
    return np.stack(rows, 1)


def with_diagonal(x, values, offset=0):
    result = x.copy()
    rows, columns = np.nonzero(np.eye(*x.shape[-2:], offset))
    result[..., rows, columns] = values
    return result


def filled_diagonal(x, wrap):
    result = x.copy()
    np.fill_diagonal(result, 7, wrap)
    return result


def band_of(x):
    """The diagonals 2 to -1 of 3 by 4 matrices, aligned "RIGHT_LEFT" and padded with 9."""
    indents = {2: (1, 0), 1: (0, 0), 0: (0, 0), -1: (0, 1)}
    return np.stack([padded(ends, constant_values=9)(x.diagonal(k, 1, 2)) for k, ends in indents.items()], 1)


def with_band(x, table):
    """The diagonals 2 to -1 of 3 by 4 matrices, from a table aligned "LEFT_RIGHT"."""
    for row, (offset, used) in enumerate({2: np.s_[:2], 1: np.s_[:], 0: np.s_[:], -1: np.s_[1:]}.items()):
        x = with_diagonal(x, table[:, row, used], offset)
    return x


def pixels(x):
    """The four places of a 2 by 2 block."""
    return [x[..., row::2, column::2] for row in range(2) for column in range(2)]


def from_pixels(places):
    *kept, height, width = places[0].shape
    image = np.zeros((*kept, 2 * height, 2 * width))
    for target, values in zip(pixels(image), places, strict=True):
        target[...] = values
    return image


MARGINS = ((1, 1), (0, 2))


def space_to_batch(x):
    return np.concatenate(pixels(padded(*MARGINS)(x)))


def batch_to_space(x):
    return from_pixels(np.split(x, 4))[..., 1:-1, :-2]


VIEWS = [
    shaping(
        "ops.reshape ops.reshape_ ops.Reshape mint.reshape Tensor.reshape Tensor.view",
        lambda x: x.reshape(4, 2),
        (-1, 2),
        misuse=refused((3, -1)),
    ),
    Op(
        "Tensor.view",
        lambda x, _: x.view(np.uint8),
        (whole(2, 2), np.uint8([0])),
        lambda op, x, like: op(x, like.dtype),
        np.uint8,
    ),
    Op(
        "ops.view_as Tensor.view_as Tensor.reshape_as",
        lambda x, y: x.reshape(y.shape),
        (real(2, 3), whole(6)),
    ),
    shaping(
        "ops.ravel mint.ravel mint.flatten mint.nn.functional.flatten Tensor.ravel Tensor.flatten", np.ravel
    ),
    shaping("ops.flatten ops.Flatten", lambda x: x.reshape(2, 4)),
    shaping("mint.flatten Tensor.flatten", lambda x: x.reshape(6, 4), 0, 1, shape=CUBE, misuse=refused(1, 0)),
    shaping("Tensor.flatten", lambda x: x.flatten("F"), "F"),
    shaping("Tensor.resize", lambda x: np.append(x, 0).reshape(3, 3), 3, 3),
    shaping("Tensor.contiguous", lambda x: x),
    shaping("ops.squeeze ops.Squeeze Tensor.squeeze", np.squeeze),
    shaping("ops.squeeze mint.squeeze Tensor.squeeze", lambda x: x[..., 0], -1, shape=(1, 2, 1)),
    shaping(
        "ops.expand_dims ops.unsqueeze ops.ExpandDims mint.unsqueeze Tensor.expand_dims Tensor.unsqueeze",
        lambda x: x[..., None],
        -1,
        misuse=refused(4),
    ),
    Op("ops.atleast_1d", np.atleast_1d, (real(),)),
    Op("ops.atleast_2d", np.atleast_2d, (real(), real(2)), lambda op, *both: op(both)),
    Op("ops.atleast_3d", np.atleast_3d, (real(2), real(2, 3)), lambda op, *both: op(both)),
    shaping(
        "ops.broadcast_to ops.expand ops.Expand mint.broadcast_to Tensor.broadcast_to Tensor.expand",
        lambda x: np.broadcast_to(x, CUBE),
        (-1, 3, 4),
        misuse=refused((3, 3, 4)),
    ),
    shaping("ops.BroadcastTo", lambda x: np.broadcast_to(x, CUBE), attributes=(CUBE,)),
    Op("ops.expand_as Tensor.expand_as", lambda x, y: np.broadcast_to(x, y.shape), (real(3), whole(2, 3))),
    shaping(
        "ops.transpose ops.permute ops.Transpose ops.TransposeView mint.permute "
        "Tensor.transpose Tensor.permute",
        lambda x: x.transpose(2, 0, 1),
        (2, 0, 1),
        misuse=refused((0, 0, 1)),
    ),
    shaping(
        "ops.swapaxes ops.swapdims ops.TransposeExtView mint.swapaxes mint.transpose Tensor.swapaxes "
        "Tensor.swapdims Tensor.transpose",
        lambda x: x.swapaxes(0, 2),
        *(0, -1),
    ),
    shaping("ops.t mint.t Tensor.t Tensor.T Tensor.H Tensor.transpose", np.transpose, shape=MATRIX),
    shaping("Tensor.mT", lambda x: x.swapaxes(1, 2)),
    Op("ops.adjoint Tensor.adjoint Tensor.mH", lambda x: x.swapaxes(1, 2).conj(), (complex_values(2, 1, 3),)),
    Op("ops.ConjugateTranspose", lambda x: x.T.conj(), (complex_values(2, 3),), lambda op, x: op(x, (1, 0))),
    shaping(
        "ops.moveaxis ops.movedim Tensor.moveaxis Tensor.movedim",
        lambda x: np.moveaxis(x, (0, 1), (-1, 0)),
        *((0, 1), (-1, 0)),
        misuse=refused((0, 0), (1, 2)),
    ),
]

CUTS = [
    shaping("ops.narrow mint.narrow Tensor.narrow", lambda x: x[..., 1:3], 2, 1, 2, misuse=refused(2, 3, 2)),
    shaping("mint.select Tensor.select", lambda x: x[..., -2], 2, -2, misuse=refused(2, 4, error=IndexError)),
    shaping("ops.SelectView", lambda x: x[..., 1], 1, 2),
    shaping(
        "ops.slice ops.tensor_slice ops.Slice",
        lambda x: x[1:, :, 1:3],
        *((1, 0, 1), (1, -1, 2)),
        misuse=refused((1, 0, 1), (2, 1, 1)),
    ),
    shaping(
        "ops.strided_slice ops.StridedSlice",
        lambda x: x[1:, 2:0:-1, :9:2],
        *((1, 2, 0), (2, 0, 9), (1, -1, 2)),
        shape=CUBE,
        misuse=refused((0,), (1,), (0,)),
    ),
    shaping(
        "ops.strided_slice",
        lambda x: x[:1, -1, 2:],
        (1, -1, 2),
        (1, 0, 0),
        (1, 1, 1),
        1,
        4,
        0,
        0,
        2,
        shape=CUBE,
        differs="Its gradient for a negative index under `shrink_axis_mask` is zero.",
    ),
    shaping(
        "ops.StridedSlice",
        lambda x: x[None, ..., 1:3],
        *((0, 0, 1), (0, 0, 3), (1, 1, 1)),
        attributes={"new_axis_mask": 1, "ellipsis_mask": 2},
        differs="It applies the bounds after a new axis or an ellipsis to other axes.",
    ),
    shaping(
        "ops.split mint.split Tensor.split", lambda x: np.split(x, [3], 2), 3, 2, misuse=refused((1, 1), 2)
    ),
    shaping(
        "ops.Split",
        lambda x: np.split(x, 2, 2),
        attributes=(2, 2),
        misuse=(lambda op, x: op(x[..., 1:]), ValueError),
    ),
    shaping("ops.SplitV", lambda x: np.split(x, [1, 3], 2), attributes=((1, -1, 1), -1, 3)),
    shaping("ops.chunk ops.chunk_ext mint.chunk Tensor.chunk", lambda x: np.split(x, 2, 2), 3, 2),
    shaping("ops.tensor_split Tensor.tensor_split", lambda x: np.array_split(x, 3, 2), 3, 2),
    shaping("ops.vsplit Tensor.vsplit", lambda x: np.vsplit(x, 2), 2),
    shaping("ops.hsplit Tensor.hsplit", lambda x: np.hsplit(x, [1]), [1], shape=MATRIX),
    shaping("ops.dsplit Tensor.dsplit", lambda x: np.dsplit(x, [1, 3]), (1, 3)),
    shaping("ops.unstack ops.unbind mint.unbind Tensor.unbind", lambda x: tuple(x.T), 1, shape=(3, 2)),
    shaping("ops.Unstack ops.Unpack", tuple),
]

COPIES = [
    joining(
        "ops.cat ops.concat mint.cat mint.concat",
        np.hstack,
        [(2, 3), (2, 1)],
        1,
        misuse=(lambda op, *parts: op(parts, 0), ValueError),
    ),
    joining("ops.Concat", np.hstack, [(2, 3), (2, 1)], attributes=(-1,)),
    joining("ops.ParallelConcat ops.vstack ops.row_stack", np.vstack, [(1, 3), (1, 3)]),
    joining(
        "ops.stack mint.stack",
        np.dstack,
        [(2, 3), (2, 3)],
        -1,
        misuse=(lambda op, x, y: op([x, y.half()]), TypeError),
    ),
    joining("ops.Stack ops.Pack", np.column_stack, [(2,), (2,)], attributes=(1,)),
    joining("ops.hstack mint.hstack", np.hstack, [(2,), (3,)]),
    joining("ops.dstack mint.dstack", np.dstack, [(2, 3), (2, 3, 2)]),
    joining("ops.column_stack", np.column_stack, [(2,), (2, 3)]),
    shaping("ops.tile ops.Tile mint.tile Tensor.tile", lambda x: np.tile(x, (2, 3)), (2, 3)),
    shaping("Tensor.repeat", lambda x: np.tile(x, (2, 1, 3)), 2, 1, 3, shape=(2, 2), misuse=refused(2)),
    shaping(
        "ops.repeat_interleave ops.repeat_elements mint.repeat_interleave Tensor.repeat_interleave",
        lambda x: x.repeat(2, -1),
        *(2, -1),
    ),
    shaping("ops.repeat_interleave", lambda x: x.repeat([2, 0, 1], 0), [2, 0, 1], 0, shape=MATRIX),
    Op("mint.repeat_interleave", np.repeat, (real(2, 2), whole(4, below=3)), traits="sized_by_values"),
    shaping("ops.flip ops.reverse mint.flip Tensor.flip Tensor.reverse", lambda x: x[::-1, :, ::-1], (0, -1)),
    shaping("ops.fliplr ops.ReverseV2 Tensor.fliplr", np.fliplr, shape=MATRIX, attributes=([1],)),
    shaping("ops.flipud Tensor.flipud", np.flipud),
    Op(
        "ops.reverse_sequence Tensor.reverse_sequence",
        reverse_sequence,
        (real(4, 3, 2), np.int32([2, 0, 4])),
        lambda op, x, n: op(x, n, 0, 1),
        misuse=(lambda op, x, n: op(x, n + 1, 0, 1), RuntimeError),
    ),
    Op(
        "ops.ReverseSequence",
        lambda x, n: reverse_sequence(x.T, n).T,
        (real(2, 4), np.int32([3, 2])),
        attributes=(1,),
    ),
    shaping("ops.roll mint.roll Tensor.roll", lambda x: np.roll(x, (1, -5), (0, 2)), (1, -5), (0, 2)),
    shaping("ops.Roll", lambda x: np.roll(x, 3), attributes=(3,)),
    shaping("ops.rot90 Tensor.rot90", lambda x: np.rot90(x, 3, (2, 0)), 3, (2, 0), misuse=refused(1, (0, 0))),
]

PADDING = [
    shaping(
        "ops.pad mint.nn.functional.pad",
        padded((0, 1), (2, 1), constant_values=7),
        *((2, 1, 0, 1), "constant", 7),
        misuse=refused((1, 1, 1)),
    ),
    shaping("ops.pad", lambda x: padded((0, 2))(x[..., 1:]), (-1, 2)),
    *(
        shaping("ops.pad", padded((1, 0), (2, 3), mode=theirs), (2, 3, 1, 0), ours, shape=(1, *CUBE))
        for ours, theirs in {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}.items()
    ),
    Op(
        "ops.PadV3",
        lambda x, value: padded((2, 0), (1, 3), constant_values=value)(x),
        (real(2, 2), real()),
        lambda op, x, value: op(x, (1, 2, 3, 0), value),
        attributes=("constant", False),
        differs="It gives the constant no gradient.",
    ),
    shaping("ops.PadV3", padded((1, 2), mode="edge"), (1, 2), attributes=("edge",)),
    shaping("ops.Pad", padded(*MARGINS), shape=MATRIX, attributes=(MARGINS,)),
    shaping(
        "ops.MirrorPad",
        padded(*MARGINS, mode="reflect"),
        MARGINS,
        shape=MATRIX,
        misuse=refused(((3, 0), (0, 0))),
    ),
    shaping(
        "ops.mirror_pad",
        padded((3, 1), (0, 2), mode="symmetric"),
        ((3, 1), (0, 2)),
        "SYMMETRIC",
        shape=MATRIX,
    ),
    shaping("ops.padding ops.Padding", padded((0, 7)), shape=(2, 1)),
]

DIAGONALS = [
    shaping("ops.tril mint.tril Tensor.tril", lambda x: np.tril(x, 1), 1, shape=CUBE),
    shaping("ops.triu mint.triu Tensor.triu", lambda x: np.triu(x, -1), -1, shape=CUBE),
    shaping("ops.Tril", lambda x: np.tril(x, -1), shape=MATRIX, attributes=(-1,)),
    shaping("ops.Triu", lambda x: np.triu(x, 2), shape=MATRIX, attributes=(2,)),
    shaping("ops.diag ops.Diag Tensor.diag", lambda x: np.diagflat(x).reshape(2, 3, 2, 3), shape=(2, 3)),
    shaping("ops.DiagPart", lambda x: np.einsum("ijij->ij", x), shape=(2, 3, 2, 3)),
    shaping("mint.diag Tensor.diag", lambda x: np.diag(x, 1), 1, shape=MATRIX),
    shaping("ops.diagflat Tensor.diagflat mint.diag", lambda x: np.diagflat(x, -1), -1, shape=(3,)),
    shaping("ops.diag_embed", lambda x: np.stack([np.diag(v, 1) for v in x], 1), 1, 0, 2, shape=(2, 3)),
    shaping(
        "ops.diagonal Tensor.diagonal",
        lambda x: x.diagonal(1, 2, 1),
        1,
        2,
        1,
        shape=CUBE,
        misuse=refused(0, 1, 1),
    ),
    Op(
        "ops.diagonal_scatter Tensor.diagonal_scatter",
        lambda x, values: with_diagonal(x, values, 2),
        (real(*MATRIX), real(2)),
        lambda op, x, values: op(x, values, 2),
        misuse=(lambda op, x, values: op(x, values), ValueError),
    ),
    shaping("Tensor.fill_diagonal", lambda x: filled_diagonal(x, True), 7.0, True, shape=(5, 2)),
    shaping("ops.FillDiagonal", lambda x: filled_diagonal(x, False), shape=(2, 2, 2), attributes=(7.0,)),
    Op(
        "Tensor.fill_diagonal_",
        lambda x: [filled_diagonal(x, False)] * 2,
        (real(5, 2),),
        lambda op, x: (op(x, 7), x),
        traits="writes",
    ),
    Op("ops.block_diag", scipy.linalg.block_diag, (real(2, 3), real(2), real())),
    shaping("ops.matrix_band_part ops.MatrixBandPart", lambda x: np.triu(np.tril(x, 2), 0), 0, 2, shape=CUBE),
    shaping("ops.matrix_band_part", lambda x: np.triu(x, -1), 1, -1, shape=MATRIX),
    shaping("ops.matrix_diag", lambda x: np.diag(x, -1), -1, shape=(2,)),
    shaping(
        "ops.MatrixDiagV3",
        lambda table: with_band(np.full(CUBE, 9.0), table),
        *((-1, 2), 3, 4, 9),
        shape=(2, 4, 3),
        attributes=("LEFT_RIGHT",),
        misuse=refused((-1, 2), 5, 5),
    ),
    shaping(
        "ops.matrix_diag_part ops.MatrixDiagPartV3", band_of, (-1, 2), 9, shape=CUBE, misuse=refused(4, 0)
    ),
    Op("ops.matrix_set_diag", with_diagonal, (real(*CUBE), real(2, 3))),
    Op(
        "ops.MatrixSetDiagV3",
        with_band,
        (real(*CUBE), real(2, 4, 3)),
        lambda op, x, table: op(x, table, (-1, 2)),
        attributes=("LEFT_RIGHT",),
    ),
]

BLOCKS = [
    shaping(
        "ops.pixel_shuffle mint.nn.functional.pixel_shuffle",
        lambda x: from_pixels([x[:, place::4] for place in range(4)]),
        2,
        shape=IMAGES,
        misuse=refused(3),
    ),
    shaping("ops.pixel_unshuffle", lambda x: np.stack(pixels(x), 2).reshape(2, 32, 1, 2), 2, shape=IMAGES),
    shaping("ops.DepthToSpace", lambda x: from_pixels(np.split(x, 4, 1)), shape=IMAGES, attributes=(2,)),
    shaping("ops.SpaceToDepth", lambda x: np.concatenate(pixels(x), 1), shape=IMAGES, attributes=(2,)),
    shaping("ops.channel_shuffle", lambda x: x[:, [0, 4, 1, 5, 2, 6, 3, 7]], 2, shape=IMAGES),
    shaping("ops.ChannelShuffle", lambda x: x[:, [0, 2, 4, 6, 1, 3, 5, 7]], shape=IMAGES, attributes=(4,)),
    shaping(
        "ops.space_to_batch_nd", space_to_batch, [2, 2], MARGINS, shape=IMAGES, misuse=refused(3, MARGINS)
    ),
    shaping("ops.SpaceToBatchND ops.SpaceToBatch", space_to_batch, shape=IMAGES, attributes=(2, MARGINS)),
    shaping(
        "ops.batch_to_space_nd ops.BatchToSpaceNDV2", batch_to_space, [2, 2], MARGINS, shape=(8, 2, 2, 3)
    ),
    shaping(
        "ops.BatchToSpaceND ops.BatchToSpace", batch_to_space, shape=(8, 2, 2, 3), attributes=(2, MARGINS)
    ),
    Op("ops.DataFormatDimMap", lambda i: np.array([0, 3, 1, 2])[i], (np.int32([0, 1, 2, 3, -1]),)),
    Op("ops.DataFormatVecPermute", lambda x: x[[0, 2, 3, 1]], (whole(4, 2),), attributes=("NCHW", "NHWC")),
    Op(
        "ops.InvertPermutation",
        lambda: (3, 0, 2, 1),
        (),
        lambda op: op((1, 3, 2, 0)),
        misuse=(lambda op: op((0, 2)), ValueError),
    ),
    Op(
        "ops.UnravelIndex",
        lambda at, shape: np.array(np.unravel_index(at, shape)),
        (whole(5, below=24), np.int32(CUBE)),
        misuse=(lambda op, at, shape: op(at + 24, shape), ValueError),
    ),
]

RECORDS = [*VIEWS, *CUTS, *COPIES, *PADDING, *DIAGONALS, *BLOCKS]
