"""Checks that a graph is well formed. The tests run it after every pass."""

from collections.abc import Hashable, Sequence

import torch

from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Graph, Node, Operator, TensorType, Value, substitute
from zoospore._graph.ir.inference import result_types, selects_by_mask, signature, types_on_zeros
from zoospore._graph.ir.records import record_of
from zoospore._graph.ir.views import can_view
from zoospore._graph.sizes.assumptions import is_symbolic

_MOST_BYTES_COMPARED = 2**22
_compared: set[Hashable] = set()


class InvalidGraph(AssertionError):
    """A bug in the compiler."""


def _require(holds: object, node: Node | None, rule: str) -> None:
    if not holds:
        raise InvalidGraph(f"{node.op} from {node.origin}: {rule}" if node else rule)


def _kinds(values: Sequence[Value], skip: int = 0) -> list[tuple[tuple[int, ...], torch.dtype]]:
    return [(value.type.shape[skip:], value.type.dtype) for value in values]


def _verify_regions(node: Node) -> None:
    operands, first = node.operands, node.regions[0]
    takes, gives = _kinds(operands), _kinds(node.outputs)
    if node.op is ops.COND:
        _require(len(node.regions) == 2 and takes.pop(0)[0] == (), node, "needs a 0-d test and two regions")
    elif node.op in (ops.WHILE, ops.SCAN):
        count = node.kwargs["carries"]
        end = count + node.kwargs.get("stacks", 0)
        _require(_kinds(first.inputs[:count]) == gives[:count], node, "a carry changes its type")
        _require(
            node.op is ops.WHILE or len({k[0][0] for k in takes[count:end]}) == 1, node, "unequal stacks"
        )
        takes[count:end] = _kinds(operands[count:end], 1)
        gives[count:] = _kinds(node.outputs[count:], 1)
    for region in node.regions:
        verify(region)
        if node.op is not ops.CUSTOM_GRADIENT:
            _require(_kinds(region.inputs) == takes, node, "the operands do not match the region's inputs")
            _require(_kinds(region.outputs) == gives, node, "the results do not match the region's outputs")
            _require(region.effects in node.effects, node, "an effect of the region is not declared")


def agrees(ruled: TensorType, real: TensorType) -> bool:
    """Whether a rule's type is the kernel's. A kernel may give a gradient that nobody asked for."""
    if not ruled or (ruled[:2], ruled.device) != (real[:2], real.device):
        return not ruled
    return not real.numel or real.device != "cpu" or ruled.laid_out_as(real.strides)


def _agree(stated: TensorType, inferred: TensorType) -> bool:
    """An empty tensor's strides mean nothing."""
    is_empty = any(type(size) is int and not size for size in stated.shape)
    return stated == (inferred._replace(strides=stated.strides) if is_empty else inferred)


def _verify_rule(node: Node) -> None:
    """Holds an ATen operator's type rule to a run of its kernel on zeros, if that is quick."""
    op, kinds = node.op, [value.type for value in (*node.operands, *node.outputs)]
    if isinstance(op, Operator) or op.namespace != "aten" or record_of(op).types is None:
        return
    key = op, signature((node.args, node.kwargs), lambda value: value.type)
    if (
        key in _compared
        or is_symbolic((kinds, node.args, node.kwargs))
        or selects_by_mask(op, node.args)
        or (op is ops.aten.index_put.default and selects_by_mask(ops.aten.index.Tensor, node.args[:2]))
        or sum(kind.span for kind in kinds) > _MOST_BYTES_COMPARED
    ):
        return
    real = types_on_zeros(op, *substitute((node.args, node.kwargs), lambda value: Value(value.type)))
    for value, kind in zip(node.outputs, real if isinstance(real, list) else [real], strict=True):
        _require(agrees(value.type, kind), node, f"its rule gives {value.type!r}, and its kernel {kind!r}")
    _compared.add(key)


def verify(graph: Graph, are_writes_ordered: bool = True) -> None:
    """Until `own_results` has ordered them, the writes happen at once."""
    defined = set(graph.inputs)
    _require(len(defined) == len(graph.inputs), None, "an input is listed twice")
    overwritten: set[Value] = set()
    for node in graph.nodes:
        for value in node.operands:
            _require(value in defined or value.constant is not None, node, "an operand is not defined yet")
            is_early = node.op is ops.WRITE and not are_writes_ordered
            _require(value not in overwritten or is_early, node, "an input is read after it was overwritten")
        _require(defined.isdisjoint(node.outputs), node, "a value is assigned twice")
        _require(all(value.node is node for value in node.outputs), node, "a result names another node")
        defined.update(node.outputs)
        if node.regions:
            _verify_regions(node)
        elif node.op is not ops.CUSTOM_GRADIENT:
            inferred = result_types(node.op, node.args, node.kwargs)
            stated = [value.type for value in node.outputs]
            listed = inferred if isinstance(inferred, list) else [inferred]
            agree = len(stated) == len(listed) and all(map(_agree, stated, listed))
            _require(agree, node, "wrong result type")
            _verify_rule(node)
        if node.op is ops.RESHAPE:
            _require(can_view(node.args[0].type, node.args[1]), node, "a reshape is not a view")
        if node.op is ops.WRITE:
            target = node.args[0]
            overwritten.add(target)
            while target.node is not None and target.node.op in ops.VIEWS:
                target = target.node.args[0]
            _require(target in graph.inputs, node, "only an input can be overwritten")
    _require(
        all(v in defined or v.constant is not None for v in graph.outputs), None, "an output is not defined"
    )
