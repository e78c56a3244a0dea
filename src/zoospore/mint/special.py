"""Special functions with PyTorch's signatures."""

# fmt: off
from zoospore._kernels.activation import log_softmax_ext as log_softmax
from zoospore._kernels.mathematics import exp2, expm1, log1p, round
from zoospore._kernels.special import erfc, sinc

__all__ = [
    "erfc", "exp2", "expm1", "log1p", "log_softmax", "round", "sinc",
]
# fmt: on
