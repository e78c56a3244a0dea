"""Builders of registration records: dicts that list an operator's inputs, outputs, attributes and dtypes."""

import copy
from collections.abc import Sequence
from typing import Any, Self

_FIELD_TYPES = {"index": int, "needCompile": bool, "need_compile": bool, "defaultValue": object}


class RegOp:
    """Each method adds to the record and returns the builder; `get_op_info` gives the record."""

    def __init__(self, op_name: str = "") -> None:
        if not isinstance(op_name, str) or not op_name.strip():
            raise ValueError(f"For '{type(self).__name__}', 'op_name' must be a name, but got {op_name!r}.")
        self._record: dict[str, Any] = {"op_name": op_name, "inputs": [], "outputs": [], "attr": []}
        self._record |= {"fusion_type": "", "dtype_format": []}

    def _checked(self, key: str, value: Any, kind: type) -> Any:
        if not isinstance(value, kind):
            raise TypeError(
                f"For '{type(self).__name__}', '{key}' must be of type {kind.__name__}, but got {value!r}."
            )
        return value

    def _set(self, key: str, value: Any, kind: type) -> Self:
        self._record[key] = self._checked(key, value, kind)
        return self

    def _add(self, section: str, extra: dict[str, Any], **fields: Any) -> Self:
        given = {key: value for key, value in fields.items() if value is not None}
        entry = {key: self._checked(key, value, _FIELD_TYPES.get(key, str)) for key, value in given.items()}
        self._record[section].append(entry | extra)
        return self

    def fusion_type(self, fusion_type: str) -> Self:
        """Names the fusion pattern."""
        return self._set("fusion_type", fusion_type, str)

    def dtype_format(self, *args: tuple[str, ...]) -> Self:
        """Allows one combination: a `DataType` for each input and then each output."""
        count = len(self._record["inputs"]) + len(self._record["outputs"])
        if len(args) != count:
            raise ValueError(
                f"For 'dtype_format', there are {count} inputs and outputs, but got {len(args)} DataTypes."
            )
        for each in args:
            if not isinstance(each, tuple) or len(each) not in (2, 3):
                raise ValueError(f"For 'dtype_format', expected a DataType, but got {each!r}.")
            for part in each:
                self._checked("dtype_format", part, str)
        self._record["dtype_format"].append(args)
        return self

    def get_op_info(self) -> dict[str, Any]:
        """The record."""
        return copy.deepcopy(self._record)


class CustomRegOp(RegOp):
    """The record of a `Custom` operator."""

    def __init__(self, op_name: str = "Custom") -> None:
        super().__init__(op_name)
        self._record["target"] = "UnKnown"

    def input(
        self, index: int | None = None, name: str | None = None, param_type: str = "required", **kwargs: Any
    ) -> Self:
        """Adds an input, which is "required", "optional" or "dynamic" (a sequence of tensors)."""
        return self._add("inputs", kwargs, index=index, name=name, paramType=param_type)

    def output(
        self, index: int | None = None, name: str | None = None, param_type: str = "required", **kwargs: Any
    ) -> Self:
        """Adds an output."""
        return self._add("outputs", kwargs, index=index, name=name, paramType=param_type)

    def attr(
        self,
        name: str | None = None,
        param_type: str | None = None,
        value_type: str | None = None,
        default_value: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Adds an attribute: a Python value that follows the tensors in a call."""
        return self._add(
            "attr", kwargs, name=name, paramType=param_type, type=value_type, defaultValue=default_value
        )

    def target(self, target: str | None = None) -> Self:
        """Names the device that the record is for."""
        return self if target is None else self._set("target", target, str)


class CpuRegOp(RegOp):
    """The record of a CPU operator."""

    def __init__(self, op_name: str) -> None:
        super().__init__(op_name)
        self._record["imply_type"] = "CPU"

    def input(
        self, index: int | None = None, name: str | None = None, param_type: str | None = None, **kwargs: Any
    ) -> Self:
        """Adds an input."""
        return self._add("inputs", kwargs, index=index, name=name, paramType=param_type)

    def output(
        self, index: int | None = None, name: str | None = None, param_type: str | None = None, **kwargs: Any
    ) -> Self:
        """Adds an output."""
        return self._add("outputs", kwargs, index=index, name=name, paramType=param_type)

    def attr(
        self, name: str | None = None, value_type: str | None = None, value: str | None = None, **kwargs: Any
    ) -> Self:
        """Adds an attribute."""
        return self._add("attr", kwargs, name=name, type=value_type, value=value)


class AiCPURegOp(CpuRegOp):
    """The record of an operator for Ascend's AI CPU."""

    def __init__(self, op_name: str) -> None:
        super().__init__(op_name)
        self._record["imply_type"] = "AiCPU"


class AkgRegOp(RegOp):
    """The record of an operator for MindSpore's kernel generator."""

    def __init__(self, op_name: str, processor: str) -> None:
        super().__init__(op_name)
        self._record |= {"imply_type": "AKG", "processor": processor}

    def input(
        self, index: int | None = None, name: str | None = None, param_type: str | None = None, **kwargs: Any
    ) -> Self:
        """Adds an input."""
        return self._add("inputs", kwargs, index=index, name=name, paramType=param_type)

    def output(self, index: int | None = None, name: str | None = None, **kwargs: Any) -> Self:
        """Adds an output."""
        return self._add("outputs", kwargs, index=index, name=name)

    def attr(
        self,
        name: str | None = None,
        param_type: str | None = None,
        value_type: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Adds an attribute."""
        return self._add("attr", kwargs, name=name, paramType=param_type, type=value_type)


class AkgGpuRegOp(AkgRegOp):
    """The record of a generated GPU operator."""

    def __init__(self, op_name: str) -> None:
        super().__init__(op_name, "CUDA")


class AkgAscendRegOp(AkgRegOp):
    """The record of a generated Ascend operator."""

    def __init__(self, op_name: str) -> None:
        super().__init__(op_name, "AiCore")


class TBERegOp(RegOp):
    """The record of an operator for Ascend's Tensor Boost Engine."""

    def __init__(self, op_name: str) -> None:
        super().__init__(op_name)
        self._record |= {"imply_type": "TBE", "compute_cost": 10}
        self._record |= dict.fromkeys(["binfile", "kernel", "reshape_type", "op_pattern"], "")
        self._record |= dict.fromkeys(
            ["async_flag", "partial_flag", "needCheckSupport", "dynamicFormat"], False
        )
        self._record |= dict.fromkeys(
            ["dynamicRankSupport", "dynamicShapeSupport", "dynamicCompileStatic"], False
        )
        self._record |= {"real_input_index": [], "input_to_attr_index": [], "unknown_shape_formats": []}

    def input(
        self,
        index: int | None = None,
        name: str | None = None,
        need_compile: bool | None = None,
        param_type: str | None = None,
        shape: str | None = None,
        value_depend: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Adds an input."""
        fields = {"index": index, "name": name, "needCompile": need_compile, "paramType": param_type}
        return self._add("inputs", kwargs, **fields, shape=shape, valueDepend=value_depend)

    def output(
        self,
        index: int | None = None,
        name: str | None = None,
        need_compile: bool | None = None,
        param_type: str | None = None,
        shape: str | None = None,
        **kwargs: Any,
    ) -> Self:
        """Adds an output."""
        fields = {"index": index, "name": name, "need_compile": need_compile, "paramType": param_type}
        return self._add("outputs", kwargs, **fields, shape=shape)

    def attr(
        self,
        name: str | None = None,
        param_type: str | None = None,
        value_type: str | None = None,
        value: str | None = None,
        default_value: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Adds an attribute."""
        fields = {"name": name, "paramType": param_type, "type": value_type, "value": value}
        return self._add("attr", kwargs, **fields, defaultValue=default_value)

    def async_flag(self, async_flag: bool = False) -> Self:
        """Says whether the kernel runs asynchronously."""
        return self._set("async_flag", async_flag, bool)

    def binfile_name(self, binfile_name: str) -> Self:
        """Names the kernel's binary."""
        return self._set("binfile", binfile_name, str)

    def compute_cost(self, compute_cost: int = 10) -> Self:
        """Gives the kernel's relative cost."""
        return self._set("compute_cost", compute_cost, int)

    def kernel_name(self, kernel_name: str) -> Self:
        """Names the kernel."""
        return self._set("kernel", kernel_name, str)

    def partial_flag(self, partial_flag: bool = True) -> Self:
        """Says whether the computation may be split."""
        return self._set("partial_flag", partial_flag, bool)

    def reshape_type(self, reshape_type: str) -> Self:
        """Names the axes of an input of lower rank."""
        return self._set("reshape_type", reshape_type, str)

    def dynamic_rank_support(self, dynamic_rank_support: bool) -> Self:
        """Says whether the rank may be left open."""
        return self._set("dynamicRankSupport", dynamic_rank_support, bool)

    def dynamic_shape(self, dynamic_shape: bool = False) -> Self:
        """Says whether sizes may be left open."""
        return self._set("dynamicShapeSupport", dynamic_shape, bool)

    def dynamic_compile_static(self, dynamic_compile_static: bool = False) -> Self:
        """Says whether the kernel for open sizes serves fixed ones too."""
        return self._set("dynamicCompileStatic", dynamic_compile_static, bool)

    def need_check_supported(self, need_check_supported: bool = False) -> Self:
        """Says whether the kernel has to be asked if it takes its inputs."""
        return self._set("needCheckSupport", need_check_supported, bool)

    def is_dynamic_format(self, is_dynamic_format: bool = False) -> Self:
        """Says whether the kernel chooses its own formats."""
        return self._set("dynamicFormat", is_dynamic_format, bool)

    def op_pattern(self, pattern: str | None = None) -> Self:
        """Names the kind of computation, such as "broadcast"."""
        return self if pattern is None else self._set("op_pattern", pattern, str)

    def real_input_index(self, real_input_index: list[int]) -> Self:
        """Gives the order in which the kernel takes the inputs."""
        return self._set("real_input_index", real_input_index, list)

    def input_to_attr_index(self, input_to_attr_index: list[int]) -> Self:
        """Lists the inputs that the kernel takes as attributes."""
        return self._set("input_to_attr_index", input_to_attr_index, list)

    def unknown_shape_formats(self, unknown_shape_formats: Sequence[str]) -> Self:
        """Adds the formats to use when sizes are left open."""
        formats = self._checked("unknown_shape_formats", unknown_shape_formats, list)
        self._record["unknown_shape_formats"].append(formats)
        return self
