"""The back end for whatever has no generated kernel: it calls PyTorch's."""

from collections.abc import Sequence
from functools import partial

import torch

from zoospore._core.torch_private import direct_binding
from zoospore._graph.backends.arena import Run
from zoospore._graph.backends.base import Backend, backend_of
from zoospore._graph.backends.listing import Listing, Writer
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.graph import Node, Operator, TensorType
from zoospore._graph.ir.inference import result_types
from zoospore._graph.ir.interpreter import run_control
from zoospore._graph.operators.exchanges import Exchange, Start

aten = ops.aten
#: These can write their result into the arena.
_PRODUCTS = {aten.mm.default: torch.mm, aten.addmm.default: torch.addmm, aten.bmm.default: torch.bmm}
#: The binding of the same name takes the same arguments as these, and is cheaper to call.
_DIRECT = (aten.convolution.default, aten.cat.default, aten.stack.default, aten.embedding.default)


def conform(tensor: torch.Tensor, kind: TensorType) -> torch.Tensor:
    """`tensor` with the strides that kernels were compiled for."""
    if tensor.stride() == kind.strides:
        return tensor
    if not tensor.numel() or kind.laid_out_as(tensor.stride()):
        return tensor.as_strided(kind.shape, kind.strides)
    result = torch.empty_strided(kind.shape, kind.strides, dtype=kind.dtype, device=kind.device)
    distinct = tuple(slice(None if step else 1) for step in kind.strides)
    result[distinct] = tensor[distinct]
    return result


def _run_regions(
    node: Node, kinds: Sequence[TensorType], bodies: Sequence[Run], printouts: object, *args: torch.Tensor
) -> Sequence[object]:
    return run_control(node, kinds, [partial(body, printouts) for body in bodies], args)


def _function_of(node: Node) -> object:
    if isinstance(node.op, Operator):
        return node.op.run
    direct = direct_binding(node.op.overloadpacket.__name__) if node.op in _DIRECT else None
    return _PRODUCTS.get(node.op) or direct or node.op


def _gives_list(node: Node) -> bool:
    return isinstance(result_types(node.op, node.args, node.kwargs), list)


class Library(Backend):
    def writes_into(self, node: Node) -> bool:
        takes_out = node.op in _PRODUCTS or (isinstance(node.op, Start) and isinstance(node.op.of, Exchange))
        return takes_out and any(backend_of(value).plans_memory for value in node.outputs)

    def writer(self, listing: Listing) -> Writer:
        return partial(self.write, listing)

    def write(self, listing: Listing, nodes: Sequence[Node]) -> None:
        """One call for each node."""
        for node in nodes:
            if node.op not in ops.VIEWS:
                listing.begin([node])
                listing.calls_library = True
                listing.lines += self._statements(listing, node)
            listing.release([node])

    def call(self, listing: Listing, node: Node) -> str:
        """An expression for the node's results."""
        if node.regions:
            arguments = map(listing.text, node.args)
            bodies = f"[{', '.join(map(listing.region, node.regions))}]"
            kinds = listing.refer([value.type for value in node.outputs])
            run = listing.refer(partial(_run_regions, node))
            return f"{run}({kinds}, {bodies}, printouts, {', '.join(arguments)})"
        return self.call_of(listing, _function_of(node), node)

    def call_of(self, listing: Listing, function: object, node: Node) -> str:
        """An expression that gives the node's arguments to this function."""
        arguments = [*map(listing.text, node.args)]
        arguments += [f"{key}={listing.text(value)}" for key, value in node.kwargs.items()]
        if node.outputs and node.outputs[0] in listing.plan.offsets:
            arguments.append(f"out={listing.text(node.outputs[0])}")
        return f"{listing.refer(function)}({', '.join(arguments)})"

    def _statements(self, listing: Listing, node: Node) -> list[str]:
        call = self.call(listing, node)
        if not node.outputs or node.outputs[0] in listing.plan.offsets:
            return [f"printouts.append({call})" if node.op is ops.PRINT else call]
        several = node.regions or len(node.outputs) > 1 or _gives_list(node)
        lines = [f"{', '.join(map(listing.name, node.outputs))}{',' * bool(several)} = {call}"]
        for value in node.outputs:
            kind, name = value.type, listing.names[value]
            if kind and kind.shape:
                conformed = f"{listing.refer(conform)}({name}, {listing.refer(kind)})"
                lines.append(f"if {name}.stride() != {listing.refer(kind.strides)}: {name} = {conformed}")
        return lines
