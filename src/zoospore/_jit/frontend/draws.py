"""Tests of a uniform draw that can go one way only, such as `rand(()) < 0.0`.

Models skip a layer on such a test, with a probability that is mostly zero. Staged as a condition, it would
make all that the layer leaves behind, such as the length of a tuple, depend on a tensor.
"""

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Value

_aten = ops.aten
_SAME_SIGN = (ops.RESHAPE, ops.STOP_GRADIENT, _aten.clone.default, _aten.view.default, _aten._to_copy.default)


def _is_never_negative(value: Value) -> bool:
    """A draw is masked bits, made a float and scaled."""
    while (node := value.node) and node.args:
        last = node.args[-1]
        if node.op is _aten.bitwise_and.Scalar:
            return isinstance(last, int) and last >= 0
        is_scaled = node.op is _aten.mul.Tensor and isinstance(last, float) and 0 < last < 1
        if not (value.type.dtype.is_floating_point and (is_scaled or node.op in _SAME_SIGN)):
            break
        value = node.args[0]
    return False


def outcome(test: Value) -> bool | None:
    """None unless it is always the same."""
    node = test.node
    if node is None or node.op not in (_aten.lt.Scalar, _aten.ge.Scalar):
        return None
    operand, bound = node.args
    is_decided = isinstance(bound, int | float) and bound <= 0 and _is_never_negative(operand)
    return node.op is _aten.ge.Scalar if is_decided else None
