"""Every operator keeps to the selected device, shown without a GPU."""

import pytest
import torch
from operators.meta_device import MixedDevices, on_the_meta_device
from operators.record import flat
from operators.test_records import assert_expected, each_spelling, gradient_of, over

import zoospore as ms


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
