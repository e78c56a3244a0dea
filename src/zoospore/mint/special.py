"""Special functions with PyTorch's signatures."""

# fmt: off
from zoospore._eager.operators.math.mathematics import exp2, expm1, log1p, round
from zoospore._eager.operators.math.special import erfc, sinc
from zoospore._eager.operators.nn.activation import log_softmax_ext as log_softmax

__all__ = [
    "erfc", "exp2", "expm1", "log1p", "log_softmax", "round", "sinc",
]
# fmt: on
