"""`export` and `onnx.export`."""

import glob
import importlib.util
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zoospore._cell.cell import Cell
from zoospore._core import checks, staging
from zoospore._core.files import atomic_write
from zoospore._eager.tensor.tensor import Tensor
from zoospore._exchange.capture import Shapes, Untraceable, capture, evaluating, tensors_in
from zoospore._exchange.expansion import expand
from zoospore._exchange.guards import OpenAxes
from zoospore._exchange.loading import Encryption, FileName, encryption_for, path_to_write, write_message
from zoospore._exchange.model import Captured, Model
from zoospore._exchange.to_mindir import MindIRWriter, to_mindir
from zoospore._exchange.variants import generalise
from zoospore._formats.encryption import GCM, Cipher
from zoospore._formats.mindir import MOST_BYTES
from zoospore._graph.rules.refusal import Unsupported
from zoospore._graph.rules.writer import Writer

if TYPE_CHECKING:
    from onnx import ModelProto

Axes = Mapping[int, str]
#: `enc_mode` means nothing without a key, and `incremental` only saves time.
_OPTIONS = ("enc_key", "enc_mode", "dataset", "incremental", "custom_func")
#: Weights move to a second file early enough to leave room for the graph.
_MOST_INLINE_BYTES = MOST_BYTES - 2**27
_SMALLEST_EXTERNAL = 1024


@contextmanager
def _exporting(net: Any, file_format: str) -> Iterator[None]:
    staging.eager_only("export writes a file")
    if not callable(net):
        raise ValueError(f"For 'export', 'net' must be a Cell or a function, but got {type(net).__name__}.")
    if file_format == "ONNX" and importlib.util.find_spec("onnx") is None:
        raise ModuleNotFoundError("Export to ONNX needs the onnx package: pip install onnx.", name="onnx")
    try:
        with evaluating(net):
            yield
    except Unsupported as error:
        kind = RuntimeError if isinstance(error, Untraceable) else NotImplementedError
        raise kind(f"For 'export' to {file_format}, {error}") from None


def _declared(net: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """The inputs, or in their places the placeholders that the Cell's `set_inputs` was given."""
    declared = (net.get_inputs() if isinstance(net, Cell) else None) or ()
    if any(hasattr(given, "create_tuple_iterator") for given in inputs):
        raise NotImplementedError(
            "For 'export', a Dataset as an input is not supported; pass one batch of it."
        )
    for given, wanted in zip(inputs, declared, strict=False):
        if isinstance(wanted, Tensor) and isinstance(given, Tensor) and given.dtype is not wanted.dtype:
            raise TypeError(
                f"For 'export', set_inputs declared {wanted.dtype}, but the input is {given.dtype}."
            )
    chosen = [
        inputs[at] if at < len(inputs) and not tensors_in(wanted) else wanted
        for at, wanted in enumerate(declared)
    ]
    return (*chosen, *inputs[len(declared) :])


def _model(
    net: Callable[..., object],
    inputs: tuple[object, ...],
    names: Sequence[str],
    named_axes: Sequence[Axes],
    trial: Writer,
) -> Model:
    declared = _declared(net, inputs)
    tensors = tensors_in(declared)
    if any(tensor.shape == (-2,) for tensor in tensors):
        raise Unsupported("the rank of an input cannot vary.")

    def size(name: str, axis: int, given: int) -> int | str:
        common = f"axis{axis}" if axis else "batch"
        return given if given >= 0 else common if name == names[0] else f"{name}_{common}"

    pattern = [
        [axes.get(axis) or size(name, axis, given) for axis, given in enumerate(tensor.shape)]
        for tensor, name, axes in zip(tensors, names, named_axes, strict=True)
    ]
    shapes = zip(pattern, tensors_in(inputs), strict=False)
    pairs = [pair for sizes, tensor in shapes for pair in zip(sizes, tensor.shape, strict=False)]

    def trace(shapes: Shapes, opener: OpenAxes) -> Captured:
        captured = capture(net, declared, shapes, opener)
        with opener.assumptions.active():
            return captured._replace(graph=expand(captured.graph, trial))

    return generalise(trace, pattern, {name: n for name, n in pairs if isinstance(name, str)})


def _names(stem: str, given: list[str] | None, count: int) -> list[str]:
    if given is not None and (
        not isinstance(given, list) or not all(isinstance(n, str) and n for n in given)
    ):
        raise ValueError(f"For 'export', '{stem}_names' must be a list of names, but got {given!r}.")
    if given and len(given) > count:
        raise ValueError(f"For 'export', '{stem}_names' has {len(given)} names for {count} tensors.")
    defaults = [stem] if count == 1 else [f"{stem}_{at}" for at in range(count)]
    return [*(given or []), *defaults[len(given or []) :]]


def _named_axes(name: str, given: Any, rank: int) -> Axes:
    axes = {axis: f"{name}_axis{axis}" for axis in given} if isinstance(given, list | tuple) else given
    if not isinstance(axes, dict) or not all(isinstance(label, str) and label for label in axes.values()):
        raise ValueError(f"For 'export', 'dynamic_axes' must map {name!r} to a dict from axes to names.")
    return {checks.axis("export", axis, rank): label for axis, label in axes.items()}


def _write_onnx(proto: "ModelProto", path: Path, encryption: Encryption) -> None:
    if sum(len(tensor.raw_data) for tensor in proto.graph.initializer) <= _MOST_INLINE_BYTES:
        write_message(proto, path, encryption)
        return
    if encryption is not None:
        raise NotImplementedError("For 'export', ONNX weights that need a second file cannot be encrypted.")
    from onnx.external_data_helper import set_external_data

    # Two files cannot be replaced at once. So while the old weights go, the graph reads a copy of the new.
    beside = path.with_name(f"{path.name}.data")
    first = beside.with_name(f"{beside.name}.{secrets.token_hex(4)}.tmp") if beside.exists() else beside
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(first) as weights, weights.open("wb") as file:
        for tensor in proto.graph.initializer:
            if len(data := tensor.raw_data) >= _SMALLEST_EXTERNAL:
                set_external_data(tensor, first.name, file.tell(), file.write(data))
                tensor.ClearField("raw_data")
    write_message(proto, path)
    if first != beside:
        with atomic_write(beside) as weights:
            shutil.copyfile(first, weights)
        for entry in (entry for tensor in proto.graph.initializer for entry in tensor.external_data):
            entry.value = beside.name if entry.key == "location" else entry.value
        write_message(proto, path)
    for copy in path.parent.glob(f"{glob.escape(beside.name)}.{'[0-9a-f]' * 8}.tmp"):
        copy.unlink()


def export_onnx(
    net: Callable[..., Any],
    *inputs: Any,
    file_name: FileName,
    input_names: list[str] | None = None,
    output_names: list[str] | None = None,
    export_params: bool = True,
    keep_initializers_as_inputs: bool = False,
    dynamic_axes: dict[str, dict[int, str]] | None = None,
) -> None:
    """Writes what `net(*inputs)` computes in evaluation mode as ONNX.

    `dynamic_axes` names, for each input, the axes whose sizes may vary; axes of one name are equal. The axes
    of outputs follow from those.
    """
    path = path_to_write("export", file_name, ".onnx")
    options = input_names, output_names, export_params, keep_initializers_as_inputs, dynamic_axes
    _write_onnx(_onnx_model(net, inputs, *options), path, None)


def _onnx_model(
    net: Callable[..., object],
    inputs: tuple[object, ...],
    input_names: list[str] | None = None,
    output_names: list[str] | None = None,
    export_params: bool = True,
    keep_initializers_as_inputs: bool = False,
    dynamic_axes: dict[str, dict[int, str]] | None = None,
) -> "ModelProto":
    varying = {} if dynamic_axes is None else dynamic_axes
    if not isinstance(varying, dict):
        raise ValueError(f"For 'export', 'dynamic_axes' must be a dict, but got {type(varying).__name__}.")
    with _exporting(net, "ONNX"):
        from zoospore._exchange.to_onnx import OnnxWriter, to_onnx

        tensors = tensors_in(_declared(net, inputs))
        names = _names("input", input_names, len(tensors))
        axes = [
            _named_axes(name, varying.get(name, {}), x.ndim) for name, x in zip(names, tensors, strict=True)
        ]
        model = _model(net, inputs, names, axes, OnnxWriter())
        results = _names("output", output_names, len(model.output_shapes))
        if len({*names, *results}) < len(names) + len(results):
            raise ValueError(f"For 'export', the names {names} and {results} must all differ.")
        if unknown := [name for name in varying if name not in (*names, *results)]:
            raise ValueError(f"For 'export', 'dynamic_axes' has {unknown}, but the inputs are {names}.")
        proto: ModelProto = to_onnx(model, names, results, export_params, keep_initializers_as_inputs)
    return proto


def export(
    net: Callable[..., Any], *inputs: Any, file_name: FileName, file_format: str, **kwargs: Any
) -> None:
    """Writes what `net(*inputs)` computes in evaluation mode to a file, with the weights.

    What the format does not cover raises `NotImplementedError` before anything is written.

    Args:
        net: a Cell or a function.
        *inputs: examples of its arguments. A size that is None in one, or in the Cell's `set_inputs`, may
            vary.
        file_name: the path. The format's suffix is added if it lacks it.
        file_format: "MINDIR", which `load` reads, or "ONNX", which needs the package `onnx`.
        enc_key, enc_mode: a key to encrypt the file with, and a function of the bytes and the key; or for
            MindIR a cipher's name.
        custom_func: for MindIR, gets the protobuf message before it is written, and may change it.

    Examples:
        >>> import os
        >>> ms.export(nn.Dense(4, 2), ops.ones((1, 4)), file_name="net", file_format="MINDIR")
        >>> os.path.isfile("net.mindir")
        True
    """
    checks.one_of("export", "file_format", file_format, ("MINDIR", "ONNX", "AIR"))
    for option in kwargs:
        checks.one_of("export", "a keyword", option, _OPTIONS)
    if file_format == "AIR":
        raise NotImplementedError("For 'export', AIR is Ascend's own format; use 'MINDIR' or 'ONNX'.")
    for option in ("dataset", *["custom_func"] * (file_format == "ONNX")):
        if kwargs.get(option) is not None:
            raise NotImplementedError(f"For 'export' to {file_format}, zoospore does not offer '{option}'.")
    encryption = encryption_for("export", kwargs.get("enc_key"), kwargs.get("enc_mode", GCM))
    if file_format == "ONNX":
        if isinstance(encryption, Cipher):
            raise ValueError("For 'export' to ONNX, 'enc_mode' must be a function of the bytes and the key.")
        path = path_to_write("export", file_name, ".onnx")
        _write_onnx(_onnx_model(net, inputs), path, encryption)
        return
    path = path_to_write("export", file_name, ".mindir")
    with _exporting(net, "MINDIR"):
        names = _names("input", None, len(tensors_in(_declared(net, inputs))))
        proto = to_mindir(_model(net, inputs, names, [{}] * len(names), MindIRWriter()), names)
    if (customise := kwargs.get("custom_func")) is not None:
        customise(proto)
    write_message(proto, path, encryption)
