import numpy as np
import pytest
import torch
from helpers import assert_close, floats, normal

import zoospore as ms
from zoospore import Tensor, ops


def test_dlpack_shares_memory():
    x = floats(1, 2)
    np.from_dlpack(x)[0] = 5
    torch.from_dlpack(ms.utils.to_dlpack(x))[1] = 6
    assert x.tolist() == [5, 6]
    array = np.zeros(2)
    Tensor.from_dlpack(array)[0] = 1
    assert array[0] == 1 and ms.utils.from_dlpack(x.to_dlpack()).data_ptr() == x.data_ptr()


def test_views_report_their_place_in_the_storage():
    x = normal(3, 4)
    column = x[1:, 2]
    assert (column.storage_offset(), column.stride(), column.strides) == (6, [4], (16,))
    assert column.data_ptr() == x.data_ptr() + 24 and not column.is_contiguous()
    assert column.storage().nbytes() == x.untyped_storage().nbytes() == 48
    pinned = column.pin_memory()
    assert pinned.tolist() == column.tolist() and pinned.is_pinned() == torch.cuda.is_available()
    assert (x.device, x.has_init, x.init, x.const_arg) == ("CPU", False, None, False)
    assert x.set_const_arg().const_arg and x.flush_from_cache() is None


def test_set_dtype_changes_the_tensor_itself():
    x = floats(1.5)
    assert x.bfloat16().dtype is ms.bfloat16
    x.set_dtype(ms.int32)
    assert (x.dtype, x.item()) == (ms.int32, 1)


def test_stop_gradient_in_place(mode):
    def f(x):
        y = x * x
        ops.stop_gradient_(y)
        return y + x

    assert_close(mode(ms.grad(f))(floats(3)), floats(1))


def test_symbols_are_open_sizes():
    assert Tensor(shape=(ms.Symbol(divisor=8), None, 2), dtype=ms.float32).shape == (-1, -1, 2)
    with pytest.raises(ValueError, match="remainder"):
        ms.Symbol(divisor=2, remainder=2)
