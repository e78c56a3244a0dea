"""Every operator's record on symbols: its tensors' sizes, and the numbers among its arguments."""

from functools import partial
from itertools import islice

import numpy as np
import pytest
from helpers import assert_close
from operators.record import flat, records, resolve

import zoospore as ms
from zoospore import Tensor
from zoospore._core import nested
from zoospore._jit.frontend.generality import History

#: These run in `make test`, and the others in `make test-slow`.
QUICK = """
    ops.MaxPool ops.AvgPool ops.smooth_l1_loss ops.gather_nd ops.median ops.cross ops.clamp ops.float_power
"""
#: These need more than one trace: a size says how many results or steps there are, or which way is taken.
TRACED_BY_SIZE = """
    Tensor.choose Tensor.fill_diagonal Tensor.view mint.linalg.qr mint.norm numpy.array_split numpy.choose
    numpy.convolve numpy.correlate numpy.cumprod numpy.diagonal numpy.digitize numpy.fft.fft numpy.fft.fft2
    numpy.fft.hfft numpy.fft.hfft2 numpy.fft.ifft numpy.fft.ifft2 numpy.fft.ihfft numpy.fft.ihfft2
    numpy.fft.irfft numpy.fft.irfft2 numpy.fft.rfft numpy.fft.rfft2 numpy.gradient numpy.hsplit numpy.in1d
    numpy.isin numpy.kron numpy.multi_dot numpy.norm numpy.pad numpy.polymul numpy.polyval
    numpy.tril_indices_from numpy.triu_indices_from numpy.vsplit ops.Conv2DTranspose ops.Conv3D
    ops.Conv3DTranspose ops.CumProd ops.Dilation2D ops.DynamicGRUV2 ops.EditDistance ops.FFTWithSize
    ops.FractionalAvgPool ops.FractionalMaxPool ops.GroupTopk ops.MatrixSolveLs ops.MaxPool3DWithArgmax
    ops.NoRepeatNGram ops.NuclearNorm ops.PagedAttention ops.RandomChoiceWithMask ops.ResizeArea
    ops.SpaceToDepth ops.Svd ops.TensorToTuple ops.Unstack ops.avg_pool3d ops.block_diag ops.choice_with_mask
    ops.chunk ops.combinations ops.cond ops.cumprod ops.dsplit ops.fft ops.fftn ops.fractional_max_pool2d
    ops.geqrf ops.hfft ops.hfftn ops.ifft ops.ifftn ops.ihfft ops.ihfftn ops.irfft ops.irfftn ops.kron
    ops.lstsq ops.lu_solve ops.make_range ops.matrix_diag_part ops.norm ops.pdist ops.pinv ops.pixel_unshuffle
    ops.prod ops.qr ops.rfft ops.rfftn ops.split ops.svd ops.tensor_split ops.topk ops.unstack ops.vsplit
    scipy.fft.dct scipy.fft.dctn scipy.linalg.block_diag scipy.linalg.lstsq scipy.linalg.lu
    scipy.optimize.linear_sum_assignment
"""
#: With rows that nearly repeat, rounding decides their results.
ILL_CONDITIONED = "scipy.linalg.cholesky"
#: These keep one graph whatever their numbers are.
OPEN_NUMBERS = """
    ops.clamp ops.dropout ops.leaky_relu ops.lerp ops.float_power ops.one_hot ops.tile ops.roll ops.narrow
    ops.linspace ops.arange ops.full ops.triu ops.masked_fill ops.ResizeBilinearV2 ops.rand numpy.full
"""
#: The first would be made anew in each call, with its random stream. The second has a Tensor for a shape.
CONSTANTS_ONLY = "ops.UniformReal ops.EditDistance"


def name_of(record):
    return record.names.split()[0]


def over(condition):
    chosen = [record for record in records() if not record.has("sized_by_values") and condition(record)]
    marks = (() if name_of(record) in QUICK.split() else pytest.mark.slow for record in chosen)
    cases = [pytest.param(r, marks=mark, id=r.label) for r, mark in zip(chosen, marks, strict=True)]
    return pytest.mark.parametrize("record", cases)


def with_gradient(record, function):
    def total(*args):
        results = function(*args)
        floats = [y for y in flat(results) if isinstance(y, Tensor) and y.is_floating_point()]
        return sum((y.flatten() * ms.ops.arange(y.size).sin()).sum() for y in floats), results

    positions = record.float_positions
    return ms.grad(total, positions, has_aux=True) if positions else function


def is_taken(function, arguments):
    try:
        function(*arguments())
    except Exception:
        return False
    return True


def count_traces(record, make_function, calls):
    """Holds a compiled function to eager mode. Each call is a function that makes its arguments."""
    eager, compiled, traces = make_function(), ms.jit(make_function(), dynamic=1, fullgraph=True), 0
    for arguments in calls:
        ms.set_seed(0)
        expected, before = eager(*arguments()), ms.compile_count()
        ms.set_seed(0)
        assert_close(compiled(*arguments()), expected, max(10 * record.tolerance, 1e-3))
        traces += ms.compile_count() - before
    return traces


def tensors(arrays):
    """No Parameters, each of which would get a graph of its own."""
    return [Tensor(np.array(array)) for array in arrays]


def resized(array, old, new):
    """The axes of one size get another, and repeat their entries; floats only roughly."""
    made = array[np.ix_(*(np.arange(new if size == old else size) % max(size, 1) for size in array.shape))]
    if made.shape == array.shape or array.dtype.kind != "f":
        return made
    return made * np.random.default_rng(0).uniform(0.8, 1, made.shape).astype(array.dtype)


@over(lambda record: record.inputs and name_of(record) not in ILL_CONDITIONED.split())
def test_other_sizes(record):
    def make_function():
        return with_gradient(record, record.function(ms, name_of(record)))

    calls = [partial(tensors, record.inputs)]
    for size in sorted({size for array in record.inputs for size in array.shape if size > 1}):
        others = (
            partial(tensors, [resized(array, size, n) for array in record.inputs])
            for n in (size + 7, 3 * size)
        )
        calls += islice(filter(partial(is_taken, make_function()), others), 1)
    traces = count_traces(record, make_function, calls)
    assert traces == 1 or name_of(record) in TRACED_BY_SIZE.split()


def is_open(value):
    return (type(value) is int and value > 1) or (type(value) is float and 0 < abs(value) < np.inf)


def calls_of(record):
    """The operator as a function of its constructor's arguments and its own, and the record's first call."""
    found = resolve(ms, name_of(record))
    settings = ((), record.attributes) if isinstance(record.attributes, dict) else (record.attributes, {})
    calls = []

    def run(settings, args, kwargs):
        return (found(*settings[0], **settings[1]) if isinstance(found, type) else found)(*args, **kwargs)

    def watched(*args, **kwargs):
        calls.append((settings, args, kwargs))
        return run(*calls[-1])

    record.call(watched, *record.tensors(ms))
    return run, calls[0]


def takes_numbers(record):
    code = record.call.__code__
    given = [
        code.co_consts,
        record.attributes,
        [cell.cell_contents for cell in record.call.__closure__ or ()],
    ]
    is_plain = name_of(record).startswith(("ops.", "mint.", "numpy.")) and not record.has("writes")
    return (
        is_plain
        and name_of(record) not in CONSTANTS_ONLY.split()
        and any(map(is_open, nested.flatten(given)[0]))
    )


@over(takes_numbers)
def test_other_numbers(record, monkeypatch):
    def labels(self, source, numbers):
        """A number is a symbol from its first value on."""
        return [source] if len(numbers) == 1 else [None] * len(numbers)

    monkeypatch.setattr(History, "labels", labels)
    run, call = calls_of(record)
    leaves, structure = nested.flatten(call)

    def changed(place):
        own = [leaf.copy() if isinstance(leaf, Tensor) else leaf for leaf in leaves]
        if place is not None:
            own[place] = own[place] + 1 if type(own[place]) is int else own[place] * 0.9
        return nested.unflatten(structure, own)

    places = [None, *(at for at, leaf in enumerate(leaves) if is_open(leaf))][:4]
    calls = filter(partial(is_taken, run), [partial(changed, place) for place in places])
    traces = count_traces(record, lambda: partial(run), calls)
    assert traces == 1 or name_of(record) not in OPEN_NUMBERS.split()
