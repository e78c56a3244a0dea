"""What eager mode refuses for its values, a graph refuses too, even if the result is not used."""

import pytest
from helpers import assert_close, floats

import zoospore as ms
from zoospore import ops

CASES = {
    "probability": (lambda x: ops.binary_cross_entropy(x, ops.ones(2)), (0.5, 0.25), (1.5, -0.3)),
    "index": (lambda x: x[x.long()], (1, 0), (1, 7)),
    "label": (lambda x: ops.cross_entropy(ops.ones((2, 3)), x.int()), (1, 2), (1, 3)),
    "fraction": (lambda x: ops.quantile(ops.ones(3), x), (0.5, 0.25), (0.5, 2)),
    "factorisation": (lambda x: ops.cholesky(ops.diag(x)), (1, 4), (1, -4)),
}


@pytest.mark.parametrize("is_used", [True, False])
@pytest.mark.parametrize("case", CASES)
def test_a_graph_raises_what_eager_mode_raises(case, is_used):
    operator, good, bad = CASES[case]

    def function(x):
        result = operator(x)
        return result if is_used else x

    compiled = ms.jit(function, fullgraph=True)
    assert_close(compiled(floats(*good)), function(floats(*good)))
    with pytest.raises((ValueError, RuntimeError)) as eager:
        function(floats(*bad))
    with pytest.raises(eager.type) as graph:
        compiled(floats(*bad))
    assert str(graph.value) == str(eager.value)
