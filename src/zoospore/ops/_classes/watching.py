"""Operators that show the values in a running network, and compute nothing."""

from collections.abc import Sequence

from zoospore._core import checks
from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions import watching
from zoospore.ops._primitive import Primitive


class Assert(Primitive):
    """Raises RuntimeError unless the condition holds, after printing `summarize` elements of each tensor."""

    def __init__(self, summarize: int = 3) -> None:
        super().__init__()
        self.summarize = checks.integer("Assert", "summarize", summarize)

    def __call__(self, condition: Tensor | bool, input_data: Sequence[Tensor]) -> None:
        watching.assert_that(condition, input_data, self.summarize)


class TensorDump(Primitive):
    """Saves a tensor as `{file}_{dtype}_{n}.npy`, where n counts this process's dumps."""

    def __init__(self, input_output: str = "out") -> None:
        super().__init__()
        self.input_output = checks.one_of("TensorDump", "input_output", input_output, watching.MODES)

    def __call__(self, file: str, input_x: Tensor) -> None:
        watching.tensordump(file, input_x, self.input_output)


class DumpGradient(Primitive):
    """An identity that saves the gradient which flows back through it as the NumPy file `path`."""

    def __call__(self, path: str, x: Tensor, input_output: str) -> Tensor:
        return watching.dump_gradient(path, x, input_output)


class ScalarSummary(Primitive):
    """Gives the open SummaryRecord a number to plot."""

    def __call__(self, name: str, value: Tensor) -> None:
        watching.summarise(self.name, "scalar", name, value)


class ImageSummary(Primitive):
    """Gives the open SummaryRecord a batch of images in NCHW."""

    def __call__(self, name: str, value: Tensor) -> None:
        watching.summarise(self.name, "image", name, value)


class HistogramSummary(Primitive):
    """Gives the open SummaryRecord values to show as a histogram."""

    def __call__(self, name: str, value: Tensor) -> None:
        watching.summarise(self.name, "histogram", name, value)


class TensorSummary(Primitive):
    """Gives the open SummaryRecord a tensor to keep whole."""

    def __call__(self, name: str, value: Tensor) -> None:
        watching.summarise(self.name, "tensor", name, value)
