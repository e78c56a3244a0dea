"""Cell: calling, modes and hooks."""

from __future__ import annotations

import inspect
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

from zoospore._cell import surroundings
from zoospore._cell.calls import call_with_backward_hooks, call_with_bprop
from zoospore._cell.phases import MODES, Phases
from zoospore._cell.placement import CellPlacement
from zoospore._cell.precision import call_in_precision, cast_floats
from zoospore._cell.state import Hook
from zoospore._cell.surroundings import UnpackHook
from zoospore._cell.tree import CellTree
from zoospore._core import checks, dtypes, infer_boost, staging
from zoospore._core.custom_gradient import HookHandle
from zoospore._core.dtypes import Type
from zoospore._distributed.layouts import Split, split_of
from zoospore._eager.autodiff.recompute import Contexts, contexts_in_use, recomputed
from zoospore._eager.autodiff.replay import remembered_call
from zoospore._eager.operators.comm.sharding import Strategy, checked
from zoospore._jit.declarations import check_declared
from zoospore._jit.decorators import JitConfig
from zoospore._jit.jit import CompiledFunction, wants_graphs
from zoospore._jit.sharing import cached_on

_PRECISIONS = {"fp16": dtypes.float16, "fp32": dtypes.float32, "bf16": dtypes.bfloat16}
_RECOMPUTE_OPTIONS = ("mp_comm_recompute", "parallel_optimizer_comm_recompute", "recompute_slice_activation")


class Cell(CellPlacement):
    """The base of layers and networks. Define `construct`, and call the Cell.

    The Parameters and Cells that are assigned as attributes, after `super().__init__()`, are registered and
    named after them. A Cell starts in evaluation mode; see `set_train`. In GRAPH_MODE the outermost call is
    compiled. A subclass may define `bprop(self, *inputs, out, dout)` to give its inputs' gradients itself.

    Args:
        auto_prefix: whether a child's Parameters get its attribute's name before theirs, as in "fc.weight".
        flags: attributes to set, as by `add_flags`.

    Examples:
        >>> class Residual(nn.Cell):
        ...     def __init__(self, width):
        ...         super().__init__()
        ...         self.fc = nn.Dense(width, width)
        ...     def construct(self, x):
        ...         return x + self.fc(x)
        >>> net = Residual(4)
        >>> net(ops.ones((2, 4))).shape, list(net.parameters_dict())
        ((2, 4), ['fc.weight', 'fc.bias'])
    """

    #: The dtype that `to_float` asked for.
    _precision: Type | None = None
    #: True for layers whose kernels take float32 weights and statistics with inputs of any float dtype.
    _keeps_weight_dtype = False
    _amp_strategy: Callable[[Cell], None] | None = None
    #: The last level but "O0" that `auto_mixed_precision` gave this Cell. Libraries read it.
    _amp_level = ""
    _phase = "train"
    #: Set once `phase` has been one of the program's own.
    _phases: Phases | None = None
    # What programs read and set for MindSpore's debugger and parallel modes.
    bprop_debug = False
    cell_type: str | None = None
    pipeline_stage: int | None = None
    pipeline_segment: int | None = None
    jit_config_dict: Mapping[str, Any] = {}
    _recomputed = False
    _recompute_contexts: Contexts | None = None
    #: Whether it is compiled in either mode, since only a graph can split it; and whether its parents are.
    _needs_graph = _is_split_with_parents = False
    _dynamic_shape_inputs: tuple[object, ...] | None = None
    #: A subclass may define `bprop(self, *inputs, out, dout)` as its gradient.
    bprop: Callable[..., Any] | None = None

    def __init__(self, auto_prefix: bool = True, flags: dict[str, Any] | None = None) -> None:
        super().__init__(auto_prefix)
        self.training = False
        self.requires_grad = False
        self._flags: dict[str, Any] = {}
        self.add_flags(**(flags or {}))

    def construct(self, *args: Any, **kwargs: Any) -> Any:
        """The computation, which a subclass defines.

        Call the Cell and not this method, which would pass over its hooks, its `to_float` and its
        compilation.
        """
        raise AttributeError(f"{type(self).__name__} must define construct().")

    @staging.opaque
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if (tracer := staging.state.tracer) is not None:
            with tracer.inside_cell(self):
                return tracer.callee(self._call_in_trace)(args, kwargs)
        if self._dynamic_shape_inputs is not None and self._is_compiled():
            check_declared("set_inputs", self._dynamic_shape_inputs, args)
        is_compiled = self._needs_graph or wants_graphs()
        run = self._compiled() if is_compiled else self._run
        if self._phases is not None and self._is_compiled():
            run = partial(self._phases.call, self, self._phase, run)
        # Two calls that GRAPH_MODE compiles one by one are two passes in MindSpore as well.
        if self.requires_grad and (staging.state.falling_back or not is_compiled):
            return remembered_call(self, run, args, kwargs)
        return run(*args, **kwargs)

    def _attach(self, name: str, child: CellTree, prefix: str) -> None:
        super()._attach(name, child, prefix)
        if isinstance(child, Cell) and child._is_split_with_parents:
            self._needs_graph = self._is_split_with_parents = True

    def _call_in_trace(self, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
        if self.requires_grad:
            return remembered_call(self, staging.callee(self._run), args, kwargs)
        return self._run(*args, **kwargs)

    def _is_compiled(self) -> bool:
        return wants_graphs() or isinstance(self.construct, CompiledFunction)

    def _compiled(self) -> CompiledFunction:
        boost = self.jit_config_dict.get("infer_boost")
        return cached_on(
            self,
            boost,
            lambda: CompiledFunction(infer_boost.applied(self._run, boost), name=type(self).__name__),
        )

    @property
    def phase(self) -> str:
        """What `set_train` leaves, "train" or "predict", or a name of the program's own.

        The graphs of such a phase keep the flags that its first one had, as in MindSpore.
        """
        return self._phase

    @phase.setter
    def phase(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"For 'Cell', 'phase' must be a str, but got {type(name).__name__}.")
        self._phase = name
        if self._phases is None and name not in MODES:
            self._phases = Phases()

    @property
    def compiled(self) -> bool:
        """Whether a graph of this Cell has been made."""
        return self._compiled().has_graphs

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Makes the graph for these inputs without running it."""
        self._compiled().prepare(*args, **kwargs)

    def compile_and_run(self, *args: Any, **kwargs: Any) -> Any:
        """Runs this Cell as a graph, whatever the context's mode."""
        return self._compiled()(*args, **kwargs)

    def set_jit_config(self, jit_config: JitConfig) -> None:
        """Keeps the settings as `jit_config_dict`. Of them, `infer_boost` alone affects its graphs."""
        self.jit_config_dict = jit_config.jit_config_dict

    @staging.forwarding
    def _run(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._hooks or self._recomputed or self.bprop is not None or self._precision is not None:
            return self._run_with_hooks(args, kwargs)
        return self.construct(*args, **kwargs)

    @staging.forwarding
    def _construct_in_precision(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._precision is None:
            return self.construct(*args, **kwargs)
        return call_in_precision(self, self._precision, self.construct, args, kwargs)

    @staging.forwarding
    def _compute(self, /, *args: Any, **kwargs: Any) -> Any:
        construct: Hook = self._construct_in_precision
        for surround, _ in self._hooks_of("around"):
            construct = partial(surround, self, construct)
        if self.bprop is not None:
            return call_with_bprop(self, construct, args, kwargs)
        if self._recomputed:
            return recomputed(construct, args, kwargs, self._recompute_contexts)
        return construct(*args, **kwargs)

    @staging.forwarding
    def _run_with_hooks(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook, with_kwargs in self._hooks_of("forward_pre"):
            replaced = hook(self, args, kwargs) if with_kwargs else hook(self, args)
            if replaced is not None and with_kwargs:
                if not isinstance(replaced, tuple) or len(replaced) != 2:
                    raise RuntimeError("A forward pre-hook with keywords must return None or (args, kwargs).")
                args, kwargs = replaced
            elif replaced is not None:
                args = replaced if isinstance(replaced, tuple) else (replaced,)
        if self._hooks_of("backward_pre") or self._hooks_of("backward"):
            return call_with_backward_hooks(self, partial(self._compute_with_hooks, **kwargs), args)
        return self._compute_with_hooks(*args, **kwargs)

    @staging.forwarding
    def _compute_with_hooks(self, /, *args: object, **kwargs: object) -> object:
        output = self._compute(*args, **kwargs)
        for hook, with_kwargs in self._hooks_of("forward"):
            replaced = hook(self, args, kwargs, output) if with_kwargs else hook(self, args, output)
            output = output if replaced is None else replaced
        return output

    def register_forward_pre_hook(
        self, hook_fn: Hook, with_kwargs: bool = False, *, prepend: bool = False
    ) -> HookHandle:
        """Calls a function before each `construct`. A result other than None replaces the arguments.

        Args:
            hook_fn: gets `(cell, args)`.
            with_kwargs: whether it gets `(cell, args, kwargs)`, and returns None or `(args, kwargs)`.
            prepend: whether it runs before the hooks that are there already.

        Returns:
            A handle whose `remove()` takes the hook off.

        Examples:
            >>> layer = nn.ReLU()
            >>> handle = layer.register_forward_pre_hook(lambda cell, args: -args[0])
            >>> layer(Tensor([-2.0])).tolist()
            [2.0]
        """
        return self._register("forward_pre", hook_fn, with_kwargs, prepend)

    def register_forward_hook(
        self, hook_fn: Hook, with_kwargs: bool = False, *, prepend: bool = False, always_call: bool = False
    ) -> HookHandle:
        """Calls a function after each `construct`. A result other than None replaces the output.

        Args:
            hook_fn: gets `(cell, args, output)`.
            with_kwargs: whether it gets `(cell, args, kwargs, output)`.
            prepend: whether it runs before the hooks that are there already.
            always_call: whether it is also called if `construct` raises, with None for the output.

        Returns:
            A handle whose `remove()` takes the hook off.

        Examples:
            >>> net = nn.SequentialCell(nn.Dense(4, 8), nn.Dense(8, 2))
            >>> handle = net[0].register_forward_hook(lambda cell, args, output: print(output.shape))
            >>> y = net(ops.ones((1, 4)))
            (1, 8)
        """
        handles = [self._register("forward", hook_fn, with_kwargs, prepend)]
        if always_call:
            on_failure = partial(surroundings.with_hook_on_failure, hook_fn, with_kwargs)
            handles.append(self._register("around", on_failure, prepend=prepend))

        def remove() -> None:
            for handle in handles:
                handle.remove()

        return HookHandle(remove)

    def register_parameter_forward_hook(
        self, hook: surroundings.ParameterHook | Sequence[Mapping[str, object]]
    ) -> None:
        """Makes `construct` see `hook(parameter)` for each Parameter, with the gradient through it.

        A list of dicts with "params" and "hook" gives hooks to chosen Parameters.
        """
        hooks = hook if callable(hook) else surroundings.parameter_hooks(hook)
        self._register("around", partial(surroundings.with_parameter_hooks, hooks))

    def register_saved_tensors_hooks(self, pack_hook: Hook, unpack_hook: UnpackHook) -> None:
        """Runs `construct` under `saved_tensors_hooks`."""
        self._register("around", partial(surroundings.with_saving_hooks, (pack_hook, unpack_hook)))

    def register_backward_pre_hook(self, hook_fn: Hook) -> HookHandle:
        """Calls `hook_fn(cell, output_gradients)`; a result other than None replaces them."""
        return self._register("backward_pre", hook_fn)

    def register_backward_hook(self, hook_fn: Hook) -> HookHandle:
        """Calls `hook_fn(cell, input_gradients, output_gradients)`; a result replaces the first.

        The inputs are those after the forward pre-hooks, and the outputs those after the forward hooks.
        If the gradient reaches no input, `input_gradients` is `(None,)`.
        """
        return self._register("backward", hook_fn)

    def recompute(
        self,
        *,
        use_reentrant: bool = True,
        output_recompute: bool = False,
        early_stop: bool = True,
        context_fn: Contexts | None = None,
        **kwargs: bool,
    ) -> None:
        """Saves memory: the backward pass keeps only this Cell's inputs, and computes the rest again.

        Args:
            use_reentrant, output_recompute: `context_fn` counts only if the first is False or the second
                True. They change nothing else.
            early_stop: has no effect.
            context_fn: gives two context managers, for the first and for the second computation.
            **kwargs: `mp_comm_recompute`, `parallel_optimizer_comm_recompute` and
                `recompute_slice_activation`, which are bools and have no effect.

        Examples:
            >>> block = nn.Tanh()
            >>> block.recompute()
            >>> ms.grad(block)(Tensor([0.0])).tolist()
            [1.0]
        """
        if unknown := set(kwargs).difference(_RECOMPUTE_OPTIONS):
            raise ValueError(f"For 'recompute', {sorted(unknown)} are not among {list(_RECOMPUTE_OPTIONS)}.")
        if not all(isinstance(value, bool) for value in kwargs.values()):
            raise TypeError(f"For 'recompute', the options must be bools, but got {kwargs}.")
        self._recomputed = True
        self._recompute_contexts = contexts_in_use(context_fn, use_reentrant, output_recompute)

    def _parallel_optimizer_comm_recompute(self, parallel_optimizer_comm_recompute: bool = False) -> None:
        """Sets the weights' flag of that name, as MindFormers does. Like the option, it has no effect."""
        for parameter in self.trainable_params():
            parameter.parallel_optimizer_comm_recompute = parallel_optimizer_comm_recompute

    @property
    def _has_config_recompute(self) -> bool:
        """MindONE asks this before it calls `recompute`."""
        return self._recomputed

    def shard(
        self, in_strategy: Any, out_strategy: Any = None, parameter_plan: Mapping[str, Any] | None = None
    ) -> None:
        """Says how the inputs, outputs and Parameters are split in the automatic parallel modes.

        Each gets a Layout, or a tuple with the number of blocks along each of its dimensions.
        """
        strategy, parameters = Strategy(in_strategy, out_strategy), dict(self.parameters_and_names())
        parameters |= self.parameters_dict()
        for name, planned in (parameter_plan or {}).items():
            known = checks.one_of("shard", "parameter_plan", name.removeprefix("self."), parameters)
            vars(parameters[known])["_planned"] = checked("parameter_plan", (planned,))[0]
        self.register_forward_pre_hook(strategy.before)
        self.register_forward_hook(strategy.after)

    @property
    def parameter_layout_dict(self) -> dict[str, Split]:
        """The whole shape and the split of each Parameter of which this rank holds a slice."""
        return {p.name: split for p in self.get_parameters() if (split := split_of(p))}

    def set_comm_fusion(self, fusion_type: int, recurse: bool = True) -> Self:
        """Sets `comm_fusion` on the trainable Parameters."""
        for parameter in self.trainable_params(recurse):
            parameter.comm_fusion = checks.integer("set_comm_fusion", "fusion_type", fusion_type, 0)
        return self

    def update_cell_type(self, cell_type: str) -> None:
        """Sets `cell_type`."""
        self.cell_type = cell_type

    def offload(self, backward_prefetch: str | int = "Auto") -> None:
        """Keeps this Cell's activations off the device until the backward pass, by computing them again
        there.
        """
        if backward_prefetch != "Auto":
            checks.integer("offload", "backward_prefetch", backward_prefetch, 1)
        self.recompute()

    def set_boost(self, boost_type: str) -> Self:
        """Adds the flag `less_bn`, the only type, which `boost.LessBN` reads."""
        return self.add_flags_recursive(
            **{checks.one_of("set_boost", "boost_type", boost_type, ("less_bn",)): True}
        )

    def set_data_parallel(self) -> None:
        """Adds the flag `strategy`. Operators without a layout run data parallel anyway."""
        self.add_flags_recursive(strategy="data_parallel")

    def set_broadcast_flag(self, mode: bool = True) -> Self:
        """Adds the flag `broadcast_flag` to this Cell and all below it."""
        return self.add_flags_recursive(broadcast_flag=mode)

    def set_train(self, mode: bool = True) -> Self:
        """Switches this Cell and all below it to training or to evaluation.

        It sets `training`, which dropout and batch normalisation read. Gradients can be taken in either mode.

        Args:
            mode: True for training.

        Returns:
            This Cell.

        Examples:
            >>> net = nn.SequentialCell(nn.Dropout(p=0.5))
            >>> net[0].training, net.set_train()[0].training
            (False, True)
        """
        self._phase = MODES[bool(mode)]
        return self.add_flags_recursive(training=mode)

    def set_grad(self, requires_grad: bool = True) -> Self:
        """Makes a call, and the gradient by the same inputs after it, count as one forward pass."""
        self.requires_grad = requires_grad
        return self

    def add_flags(self, **flags: Any) -> Self:
        """Sets attributes on this Cell, and remembers them as flags."""
        for name, value in flags.items():
            self._flags[name] = value
            setattr(self, name, value)
            if name in _PRECISIONS and (value or self._precision is _PRECISIONS[name]):
                self._precision = _PRECISIONS[name] if value else None
        return self

    def add_flags_recursive(self, **flags: Any) -> Self:
        """`add_flags` on this Cell and all below it."""
        self.add_flags(**flags)
        for child in self.cells():
            child.add_flags_recursive(**flags)
        return self

    def to_float(self, dst_type: Type) -> Self:
        """Makes this Cell and all below it compute in a float dtype. The Parameters keep their own.

        Each call casts the float inputs and the weights. The output is not cast back.

        Args:
            dst_type: float16, bfloat16 or float32.

        Returns:
            This Cell.

        Examples:
            >>> layer = nn.Dense(2, 2).to_float(ms.float16)
            >>> layer(ops.ones((1, 2))).dtype, layer.weight.dtype
            (mindspore.float16, mindspore.float32)
        """
        checks.one_of("to_float", "dst_type", dst_type, _PRECISIONS.values())
        return self.add_flags_recursive(**{flag: dtype is dst_type for flag, dtype in _PRECISIONS.items()})

    @property
    def amp_strategy(self) -> Callable[[Cell], None] | None:
        """A choice of mixed precision, which is applied to this Cell when it is assigned."""
        return self._amp_strategy

    @amp_strategy.setter
    def amp_strategy(self, strategy: Callable[[Cell], None]) -> None:
        strategy(self)
        self._amp_strategy = strategy

    def cast_inputs(self, inputs: Any, dst_type: Type) -> Any:
        """`inputs` with its float Tensors in `dst_type`."""
        return cast_floats(tuple(inputs), dst_type)

    def get_flags(self) -> dict[str, Any]:
        """The flags that were added."""
        return self._flags

    def set_inputs(self, *inputs: Any, **kwargs: Any) -> None:
        """Declares the dtypes and shapes of the inputs, with None for the sizes that vary.

        A call of the compiled Cell must fit them, and `export` leaves those sizes open.

        Args:
            *inputs, **kwargs: a placeholder for each argument of `construct`, by position or by name.

        Examples:
            >>> net = nn.Dense(4, 2)
            >>> net.set_inputs(Tensor(shape=[None, 4], dtype=ms.float32))
            >>> net.get_inputs()[0].shape
            (-1, 4)
        """
        names = list(inspect.signature(self.construct).parameters)
        for name in kwargs:
            checks.one_of("set_inputs", "a keyword", name, names)
        self._dynamic_shape_inputs = (*inputs, *(kwargs.get(name) for name in names[len(inputs) :] if kwargs))

    def get_inputs(self) -> tuple[Any, ...] | None:
        """What `set_inputs` was given."""
        return self._dynamic_shape_inputs

    def init_parameters_data(self, auto_parallel_mode: bool = False) -> dict[Any, Any]:
        """Maps each Parameter to itself: its values are there whenever something needs them."""
        return OrderedDict((parameter, parameter) for parameter in self.get_parameters())
