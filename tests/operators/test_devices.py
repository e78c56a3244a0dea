"""Every operator keeps to the selected device, shown without a GPU."""

import itertools

import pytest
import torch
from helpers import assert_close, normal, on_device
from operators.meta_device import MixedDevices, on_the_meta_device
from operators.record import flat
from operators.test_records import assert_expected, each_spelling, gradient_of, over

import zoospore as ms
from zoospore._core import checks


@over(lambda record: not record.has("to_the_cpu"))
def test_on_the_meta_device(record):
    def check(function):
        results = function(*record.tensors(ms))
        gradients = gradient_of(record, function)(*record.tensors(ms)) if record.float_positions else ()
        assert all(each._data.is_meta for each in flat([results, gradients]) if isinstance(each, ms.Tensor))
        assert_expected(record, results)

    # A module that is imported at its first use must not make its constants on the meta device.
    record.function(ms, record.names.split()[0])
    with on_the_meta_device():
        each_spelling(record, check)


def has_integers(record):
    return any(array.dtype.kind == "i" and array.size for array in record.inputs)


def with_bad_integers(record):
    """The inputs, with one integer far out of range."""
    for at, array in enumerate(record.inputs):
        for bad in (100, -100) if array.dtype.kind == "i" and array.size else ():
            spoiled = array.copy()
            spoiled.flat[-1] = bad
            yield [*record.inputs[:at], spoiled, *record.inputs[at + 1 :]]


def refusal_of(record, arrays):
    try:
        record.function(ms, record.names.split()[0])(*record.tensors(ms, arrays))
    except Exception as error:
        return type(error)


@pytest.mark.slow
@over(has_integers)
def test_bad_integers_are_refused_as_on_the_cpu(record):
    for arrays in with_bad_integers(record):
        on_cpu = refusal_of(record, arrays)
        with on_the_meta_device():
            assert refusal_of(record, arrays) is on_cpu


@pytest.mark.gpu
@over(has_integers)
def test_bad_integers_leave_the_gpu_usable(record):
    for arrays in with_bad_integers(record):
        on_cpu = refusal_of(record, arrays)
        with on_device("GPU"):
            assert refusal_of(record, arrays) is on_cpu
            ms.runtime.synchronize()


@pytest.mark.parametrize(
    "lookup",
    [
        lambda x, at: x[at],
        lambda x, at: x.__setitem__(at, 1.0),
        lambda x, at: ms.ops.gather(x, at, 1),
        lambda x, at: ms.mint.nn.functional.embedding(at, x),
        lambda x, at: ms.ops.cross_entropy(x, at),
        lambda x, at: ms.mint.scatter(x, 0, at[None], 1.0),
        lambda x, at: ms.ops.tensor_scatter_add(x, at[:, None], x),
    ],
)
def test_a_bad_index_is_an_index_error(lookup):
    with on_the_meta_device():
        lookup(ms.ops.ones((2, 2)), ms.Tensor([1, 0]))
        for bad in (2, -3):
            with pytest.raises(IndexError, match="out of range"):
                lookup(ms.ops.ones((2, 2)), ms.Tensor([0, bad]))


def test_the_pools_do_not_leave_their_padding_to_the_device():
    def gradients():
        x = normal(1, 4, 5, 2)
        pools = [ms.ops.AvgPool(3, 2, "same", "NHWC")] + [
            lambda x, more=more: ms.ops.avg_pool2d(x.permute(0, 3, 1, 2), 3, 2, 1, *more)
            for more in itertools.product([False, True], [False, True], [0, 2])
        ]
        return [ms.grad(lambda x, pool=pool: pool(x).square().sum())(x).asnumpy() for pool in pools]

    with on_the_meta_device():
        found = gradients()
    assert_close(found, gradients())


def test_running_out_of_memory_names_the_operator_and_the_sizes():
    def too_large(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 4.00 GiB.")

    with pytest.raises(torch.OutOfMemoryError, match=r"'matmul'.*\(2, 3\), \(3,\).*4.00 GiB"):
        checks.run("matmul", too_large, torch.ones(2, 3), torch.ones(3))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(2),
        lambda x: torch.stack([x[0], torch.tensor(1.0)]),
        lambda x: torch.tensor(1.0).add_(x[0]),
        lambda x: torch.ones(2)[x.long()],
        lambda x: x.index_select(0, torch.tensor([0])),
    ],
)
def test_what_cuda_refuses_is_noticed(mistake):
    with on_the_meta_device():
        x = ms.ops.ones(2)._data
        assert (x[torch.tensor([0])] * torch.tensor(2.0)).tolist() == [2]
        with pytest.raises(MixedDevices):
            mistake(x)
