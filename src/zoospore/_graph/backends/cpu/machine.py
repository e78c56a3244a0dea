"""Turns LLVM text into machine code for this processor, in this process."""

import ctypes
import hashlib
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import llvmlite
import torch
from llvmlite import binding as llvm
from llvmlite.binding import ffi

from zoospore._core import forks
from zoospore._graph.backends.cpu import cache as disk

#: More threads would only wait for each other's Python.
_MOST_THREADS = 8
#: LLVM must be at rest when the process forks.
_lock = forks.awaited_lock()


class Processor(NamedTuple):
    """What kernels are shaped for."""

    #: The float32 elements in one vector register, and the number of those.
    lanes: int
    registers: int
    #: The second-level cache of one core.
    cache_bytes: int = 2**19
    #: Whether one instruction multiplies pairs of bfloat16 and adds them to float32 sums.
    multiplies_bfloat16: bool = False
    #: The dtypes that the library can give to a unit for whole tiles, such as Intel's AMX.
    matrix_unit: tuple[torch.dtype, ...] = ()


def _describe(features: Mapping[str, bool]) -> Processor:
    lanes = 16 if features.get("avx512f") else 8 if features.get("avx") else 4
    # Older versions of torch do not say.
    cache_bytes = getattr(torch.cpu, "get_capabilities", dict[str, int])().get("l2_cache_size")
    units = {torch.bfloat16: "amx-bf16", torch.float16: "amx-fp16"}
    return Processor(
        lanes,
        32 if lanes == 16 or features.get("neon") else 16,
        int(cache_bytes or Processor._field_defaults["cache_bytes"]),
        bool(features.get("avx512bf16")),
        tuple(dtype for dtype, feature in units.items() if features.get(feature)),
    )


def _simplify(target: llvm.TargetMachine, module: llvm.ModuleRef) -> None:
    with llvm.create_new_module_pass_manager() as passes, llvm.create_pipeline_tuning_options() as options:
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
        with llvm.create_pass_builder(target, options) as builder:
            passes.run(module, builder)


def _emit_object(target: llvm.TargetMachine, module: llvm.ModuleRef) -> bytes:
    """`target.emit_object` without llvmlite's one lock. Each thread has its own target and context."""
    emit = ffi.lib.LLVMPY_TargetMachineEmitToMemory
    with ffi.OutputString() as error:
        if not (buffer := getattr(emit, "_cfn", emit)(target, module, 1, error)):
            raise RuntimeError(f"LLVM could not compile a kernel: {error}")
    try:
        return ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
    finally:
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)


class Machine:
    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        features = llvm.get_host_cpu_features()
        self.processor = _describe(features)
        #: How many functions this process has compiled, as opposed to found in a cache.
        self.compiled = 0
        triple, cpu, flags = llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten()
        self._identity = f"{triple} {cpu} {flags} {llvmlite.__version__}\n"
        target = llvm.Target.from_triple(triple)
        self._new_target = partial(target.create_target_machine, cpu, flags, opt=2, jit=True)
        self._idle_targets: list[llvm.TargetMachine] = []
        # The engine takes ownership of its target machine.
        self._engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly(""), target.create_target_machine(jit=True)
        )
        self._addresses: dict[str, int] = {}
        #: The name and the object code of each source's function.
        self._objects: dict[str, tuple[str, bytes]] = {}

    def _compile(self, source: str) -> bytes:
        try:
            target = self._idle_targets.pop()
        except IndexError:
            target = self._new_target()
        with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
            module.triple, module.data_layout = target.triple, str(target.target_data)
            module.verify()
            _simplify(target, module)
            code = _emit_object(target, module)
        self._idle_targets.append(target)
        return code

    def _make(self, source: str, key: str) -> None:
        code = self._compile(source.replace("@kernel(", f"@kernel_{key}("))
        disk.write(key, code)
        self._objects[source] = f"kernel_{key}", code

    def prepare(self, sources: Iterable[str]) -> None:
        """Compiles those that are in no cache, on as many threads as torch has."""
        with _lock:
            missing: dict[str, str] = {}
            # The longest go first, so that the threads end together.
            for source in sorted(set(sources).difference(self._objects), key=len, reverse=True):
                key = hashlib.sha256((self._identity + source).encode()).hexdigest()
                if (code := disk.read(key)) is None:
                    missing[source] = key
                else:
                    self._objects[source] = f"kernel_{key}", code
            if (threads := min(len(missing), torch.get_num_threads(), _MOST_THREADS)) > 1:
                # No pool starts once the main thread has ended. An error of LLVM's comes again below.
                with suppress(RuntimeError), ThreadPoolExecutor(threads, "zoospore-llvm") as pool:
                    list(pool.map(self._make, missing, missing.values()))
            for source in [source for source in missing if source not in self._objects]:
                self._make(source, missing[source])
            self.compiled += len(missing)

    def address_of(self, source: str) -> int:
        """The address of the function `@kernel` in `source`. Each distinct text is compiled once."""
        with _lock:
            if source not in self._addresses:
                self.prepare([source])
                name, code = self._objects[source]
                self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
                self._engine.finalize_object()
                self._addresses[source] = self._engine.get_function_address(name)
            return self._addresses[source]


@cache
def host() -> Machine:
    return Machine()
