import numpy as np
from helpers import assert_close, normal

from zoospore import nn


def test_bidense(context_mode):
    layer, x, y = nn.BiDense(3, 4, 5), normal(2, 3), normal(2, 4)
    left, weight, right, bias = (each.asnumpy() for each in (x, layer.weight, y, layer.bias))
    assert_close(layer(x, y), np.einsum("ni,kij,nj->nk", left, weight, right) + bias)


def test_products_inverses_and_determinants(context_mode):
    x = normal(2, 3, 5)
    gram = nn.MatMul(transpose_x2=True)(x, x)
    assert_close(gram, x.asnumpy() @ x.asnumpy().swapaxes(1, 2))
    assert_close(nn.MatInverse()(gram), np.linalg.inv(gram.asnumpy()), 1e-4)
    assert_close(nn.MatDet()(gram), np.linalg.det(gram.asnumpy()), 1e-4)
