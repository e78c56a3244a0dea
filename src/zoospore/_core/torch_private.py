"""Every use of torch's private API, so that an upgrade has one place to look."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakValueDictionary

import torch
from torch._ops import OpOverload
from torch.autograd.graph import GradientEdge
from torch.utils._python_dispatch import TorchDispatchMode, _disable_current_modes

if TYPE_CHECKING:
    from torch.distributed import ProcessGroup, Work

__all__ = ["DispatchMode", "OpOverload", "without_dispatch_modes"]

_T = TypeVar("_T", bound=torch.Tensor)

without_dispatch_modes: Any = _disable_current_modes
disabled_torch_function: Any = torch._C._disabled_torch_function_impl
#: A tenth of the cost of `torch.no_grad()`.
set_grad_enabled = torch._C._set_grad_enabled
_autograd: Any = torch._C._autograd
#: `torch.rms_norm`, and each row's inverse root mean square.
rms_norm_with_statistics = torch._fused_rms_norm
_engine: Any = torch.autograd.Variable._execution_engine


class DispatchMode(TorchDispatchMode):
    """A dispatch mode that does not import Dynamo, which takes seconds."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False


def tensor_without_data(
    cls: type[_T], shape: Sequence[int], strides: Sequence[int], offset: int, dtype: torch.dtype, device: str
) -> _T:
    make: Any = torch.Tensor._make_wrapper_subclass
    made: _T = make(cls, shape, strides=strides, storage_offset=offset, dtype=dtype, device=device)
    return made


def restride(tensor: torch.Tensor, shape: Sequence[int], strides: Sequence[int], offset: Any) -> None:
    """Changes the geometry of a tensor without data."""
    with torch._C._DisableTorchDispatch(), torch._C._AutoDispatchBelowADInplaceOrView():
        tensor.as_strided_(shape, strides, offset)


def run_backward(
    outputs: Sequence[torch.Tensor | GradientEdge],
    cotangents: Sequence[torch.Tensor],
    inputs: Sequence[torch.Tensor | GradientEdge],
    *,
    keep_graph: bool,
    differentiable: bool,
) -> Sequence[torch.Tensor | None]:
    """`torch.autograd.grad` without its shape checks, which import SymPy."""
    # A GPU's gradients would be computed on another thread, which has neither our tape nor our trace.
    with torch.autograd.set_multithreading_enabled(False):
        gradients: Sequence[torch.Tensor | None] = _engine.run_backward(
            tuple(outputs), tuple(cotangents), keep_graph, differentiable, tuple(inputs), True, False
        )
    return gradients


class _Ending(dict[int, Callable[[], object]]):
    def __call__(self) -> None:
        for rank in sorted(self):
            self[rank]()


#: For each backward pass that is running. The engine holds them, so they go with it even if it fails.
_endings: WeakValueDictionary[int, _Ending] = WeakValueDictionary()


def after_backward(rank: int, callback: Callable[[], object]) -> None:
    """Calls back when the backward pass that is running ends, the lowest rank first."""
    if (ending := _endings.get(task := torch._C._current_graph_task_id())) is None:
        ending = _endings[task] = _Ending()
        _engine.queue_callback(ending)
    ending[rank] = callback


@contextmanager
def with_tape() -> Iterator[None]:
    """The dispatcher hides the tape from an operator's kernel. This lets it record again."""
    keys = torch._C.DispatchKey
    with ExitStack() as stack:
        for key in (keys.AutogradFunctionality, keys.AutogradOther, keys.ADInplaceOrView):
            stack.enter_context(torch._C._SetExcludeDispatchKeyGuard(key, False))
        yield


def clear_cublas_workspaces() -> None:
    torch._C._cuda_clearCublasWorkspaces()


def stop_allocating_to_pool(device: int, pool: tuple[int, int]) -> None:
    """For a capture that CUDA has called off. Later versions of torch have done it already, and raise."""
    with suppress(RuntimeError):
        torch._C._cuda_endAllocateToPool(device, pool)


def chosen_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, is_causal: bool) -> str:
    """The name of the kernel that `scaled_dot_product_attention` would take."""
    choice = torch._fused_sdp_choice(q, k, v, is_causal=is_causal, enable_gqa=q.shape[1] != k.shape[1])
    return str(torch._C._SDPBackend(choice).name)


def rms_norm_backward(
    cotangent: torch.Tensor, x: torch.Tensor, gamma: torch.Tensor, inverse: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The gradients of `x` and `gamma`. The cotangent and the inverse root mean squares are contiguous."""
    backward = torch.ops.aten._fused_rms_norm_backward.default
    of_x, of_gamma = backward(cotangent, x, gamma.shape, inverse, gamma, [True, True])
    return of_x, of_gamma


def materialised(tensor: torch.Tensor) -> torch.Tensor:
    """The tape hands out zeros that have no memory, and signs that are not applied yet. Kernels need both."""
    return torch.zeros_like(tensor) if tensor._is_zerotensor() else tensor.resolve_conj().resolve_neg()


def has_memory(tensor: torch.Tensor) -> bool:
    return torch._C._has_storage(tensor) and not tensor._is_zerotensor()


def negated_view(tensor: torch.Tensor) -> torch.Tensor:
    return torch._neg_view(tensor)


def storage_key(tensor: torch.Tensor) -> int:
    """Equal for tensors that share memory, traced ones included."""
    memory = getattr(tensor, "memory", None)
    return int(tensor.untyped_storage()._cdata) if memory is None else id(memory)


def storage_users(storage: torch.UntypedStorage) -> int:
    """How many tensors, arrays and storage objects keep this memory alive."""
    return int(torch._C._storage_Use_Count(storage._cdata))


def view_base(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor._base is None else tensor._base


def has_overlap(tensor: torch.Tensor) -> bool:
    """Whether several elements may lie at one address."""
    reach = 0
    for step, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and step <= reach:
            return True
        reach += step * max(size - 1, 0)
    return False


def has_no_gradient(function: object) -> bool:
    """Whether this is an operator of our own that no gradient was registered for."""
    if not isinstance(function, OpOverload) or function.namespace == "aten":
        return False
    return not function.has_kernel_for_dispatch_key(torch._C.DispatchKey.Autograd)


def writable(view: torch.Tensor) -> torch.Tensor:
    """The tape refuses writes that touch one of several views from a single call, but not a view of that."""
    if view._base is None or not view.requires_grad:
        return view
    _autograd._set_creation_meta(view, _autograd.CreationMeta.DEFAULT)
    return view.view_as(view)


def next_tape_position() -> int:
    return int(_autograd._get_sequence_nr())


def differentiated_tape_position() -> int | None:
    """During a backward pass, the position of the operator whose gradient is being computed."""
    node = torch._C._current_autograd_node()
    return None if node is None else int(node._sequence_nr())


def schema_of(operator: OpOverload) -> Any:
    return operator._schema


def decomposition_of(operator: OpOverload) -> Callable[..., object] | None:
    """torch's own statement of an operator in simpler ones. Calling it may import SymPy."""
    from torch._decomp import decomposition_table

    return decomposition_table.get(operator)


def direct_binding(name: str) -> Any:
    """The C function behind an ATen operator, 2.5 times cheaper to call than `torch.ops`; or None."""
    return getattr(torch._C._VariableFunctions, name, None) or getattr(torch._C._nn, name, None)


def write_count(tensor: torch.Tensor) -> int:
    """How often this memory has been written in place."""
    return tensor._version


def standard_gamma(concentration: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    return torch._standard_gamma(concentration, generator)


@cache
def cpu_multiplies_in(dtype: torch.dtype) -> bool:
    """Whether torch's products of this 16-bit float run on instructions made for it."""
    if dtype is torch.float16:
        return bool(torch.ops.mkldnn._is_mkldnn_fp16_supported())
    # oneDNN also claims the first AVX-512 processors, on which it emulates them.
    return bool(torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported())


_LATE_STEP = torch.tensor(1e30, device="cpu")


def adam_in_one_pass(
    w: torch.Tensor,
    g: torch.Tensor,
    m: torch.Tensor,
    v: torch.Tensor,
    rate: float,
    beta1: float,
    beta2: float,
    eps: float,
    decay: float,
) -> None:
    """AdamW on contiguous CPU tensors, at a step so late that torch's own bias correction is none."""
    torch._fused_adamw_(
        [w], [g], [m], [v], [], [_LATE_STEP],
        lr=rate, beta1=beta1, beta2=beta2, weight_decay=decay, eps=eps, amsgrad=False, maximize=False,
    )  # fmt: skip


def all_gather_into(backend: "ProcessGroup", out: torch.Tensor, x: torch.Tensor) -> "Work":
    """Straight into one tensor. The public function takes only the groups of torch's own registry."""
    return backend._allgather_base(out, x)


def reduce_scatter_into(backend: "ProcessGroup", out: torch.Tensor, x: torch.Tensor) -> "Work":
    return backend._reduce_scatter_base(out, x, torch.distributed.ReduceScatterOptions())
