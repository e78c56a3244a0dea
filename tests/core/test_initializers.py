import numpy as np
import pytest

from zoospore.common import initializer as init


def drawn(initializer, *shape):
    return init.initializer(initializer, shape).asnumpy()


@pytest.mark.parametrize("distribution", ["uniform", "truncated_normal", "untruncated_normal"])
@pytest.mark.parametrize(("mode", "fan"), [("fan_in", 400), ("fan_out", 100), ("fan_avg", 250)])
def test_variance_scaling(distribution, mode, fan):
    variance = drawn(init.VarianceScaling(2.0, mode, distribution), 100, 400).var()
    assert variance == pytest.approx(2 / fan, rel=0.03)


def test_structured_initial_values():
    wide, tall = drawn(init.Orthogonal(2.0), 3, 2, 4).reshape(3, 8), drawn("orthogonal", 5, 2)
    np.testing.assert_allclose(wide @ wide.T, 4 * np.eye(3), atol=1e-5)
    np.testing.assert_allclose(tall.T @ tall, np.eye(2), atol=1e-5)
    assert (drawn("identity", 2, 3) == np.eye(2, 3)).all()
    assert np.argwhere(drawn(init.Dirac(2), 4, 3, 3)).tolist() == [[0, 0, 1], [1, 1, 1], [2, 0, 1], [3, 1, 1]]
    assert (drawn(init.Sparse(0.3), 10, 4) == 0).sum(0).tolist() == [3] * 4
    with pytest.raises(ValueError, match="'Dirac' cannot fill"):
        drawn("dirac", 2, 2)
