"""Element-wise methods that change the tensor and return it."""

from zoospore._core.holder import Holder
from zoospore._eager.operators.math import inplace
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.methods import method


class InplaceMethods(Holder):
    __slots__ = ()

    copy_ = method(writes.copy_)
    fill_ = method(inplace.fill_)
    zero_ = method(inplace.zero_)
    masked_fill_ = method(inplace.masked_fill_)
    add_ = method(inplace.add_)
    sub_ = method(inplace.sub_)
    mul_ = method(inplace.mul_)
    div_ = method(inplace.div_)
    floor_divide_ = method(inplace.floor_divide_)
    remainder_ = method(inplace.remainder_)
    clamp_ = method(inplace.clamp_)
    floor_ = method(inplace.floor_)
    sign_ = method(inplace.sign_)
    exp_ = method(inplace.exp_)
    log_ = method(inplace.log_)
    tanh_ = method(inplace.tanh_)
    erfinv_ = method(inplace.erfinv_)
    sigmoid_ = method(inplace.sigmoid_)
