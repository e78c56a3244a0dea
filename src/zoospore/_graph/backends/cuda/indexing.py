"""The kernel that writes rows into a state, such as a cache, at the positions that tensors give."""

from zoospore._graph.backends.cuda.kernel import Generator, Kernel
from zoospore._graph.ir.graph import Node, TensorType, Value


class _WriteAt(Generator):
    """It goes over the values. The state and the indices are viewed at their shape."""

    def __init__(self, node: Node) -> None:
        state, values, *indices = (value.type for value in node.args)
        self.state, self.axes, shape = state, node.kwargs["axes"], values.shape
        rest = [step for axis, step in enumerate(state.strides) if axis not in self.axes]
        kinds: list[TensorType] = [
            state._replace(shape=shape, strides=(*[0] * len(indices[0].shape), *rest)),
            values,
            *(index._replace(shape=shape, strides=(*index.strides, *[0] * len(rest))) for index in indices),
            *(flag.type for flag in node.operands[len(node.args) :]),
        ]
        super().__init__(shape, (), [*map(Value, kinds)])

    def _body(self) -> None:
        state, *others = self.tensors
        value, *indices = (self._assign("tl.load({}, {})".format(*self._place(each))) for each in others)
        (address, _), tests = self._place(state, storing=True), ["has_x", *indices[len(self.axes) :]]
        for axis, index in zip(self.axes, indices, strict=False):
            size, wide = self._number(self.state.shape[axis]), self._assign(f"{index}.to(tl.int64)")
            at = self._assign(f"tl.where({wide} < 0, {wide} + {size}, {wide})")
            address += f" + {at} * {self._number(self.state.strides[axis])}"
            tests += [f"({at} >= 0)", f"({at} < {size})"]
        self._line(f"tl.store({address}, {value}, {' & '.join(tests)})")


def generate(node: Node) -> Kernel:
    """For a `write_at` that does not accumulate."""
    return _WriteAt(node).generate()
