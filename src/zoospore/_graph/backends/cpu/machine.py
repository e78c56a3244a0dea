"""Turns LLVM text into machine code for this processor, in this process."""

import hashlib
import threading
from functools import cache
from typing import NamedTuple

import llvmlite
import torch
from llvmlite import binding as llvm

from zoospore._graph.backends.cpu import cache as disk


class Processor(NamedTuple):
    """What kernels are shaped for."""

    #: The float32 elements in one vector register, and the number of those.
    lanes: int
    registers: int
    #: The second-level cache of one core.
    cache_bytes: int = 2**19
    #: Whether one instruction multiplies pairs of bfloat16 and adds them to float32 sums.
    multiplies_bfloat16: bool = False


def _second_level_cache() -> int:
    size = torch.cpu.get_capabilities().get("l2_cache_size")
    return int(size or Processor._field_defaults["cache_bytes"])


class Machine:
    def __init__(self) -> None:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        features = llvm.get_host_cpu_features()
        lanes = 16 if features.get("avx512f") else 8 if features.get("avx") else 4
        registers = 32 if lanes == 16 or features.get("neon") else 16
        self.processor = Processor(lanes, registers, _second_level_cache(), bool(features.get("avx512bf16")))
        #: How many functions this process has compiled, as opposed to found in a cache.
        self.compiled = 0
        triple, cpu, flags = llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten()
        self._identity = f"{triple} {cpu} {flags} {llvmlite.__version__}\n"
        target = llvm.Target.from_triple(triple)
        self._target = target.create_target_machine(cpu, flags, opt=2, jit=True)
        # The engine takes ownership of its target machine.
        self._engine = llvm.create_mcjit_compiler(
            llvm.parse_assembly(""), target.create_target_machine(jit=True)
        )
        self._addresses: dict[str, int] = {}
        self._objects: list[bytes] = []
        self._lock = threading.Lock()

    def _compile(self, source: str) -> bytes:
        module = llvm.parse_assembly(source)
        module.triple, module.data_layout = self._target.triple, str(self._target.target_data)
        module.verify()
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_sccp_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
        passes.run(module, llvm.create_pass_builder(self._target, llvm.create_pipeline_tuning_options()))
        self.compiled += 1
        return bytes(self._target.emit_object(module))

    def address_of(self, source: str) -> int:
        """The address of the function `@kernel` in `source`. Each distinct text is compiled once."""
        with self._lock:
            if source not in self._addresses:
                key = hashlib.sha256((self._identity + source).encode()).hexdigest()
                if (code := disk.read(key)) is None:
                    code = self._compile(source.replace("@kernel(", f"@kernel_{key}("))
                    disk.write(key, code)
                self._objects.append(code)
                self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
                self._engine.finalize_object()
                self._addresses[source] = self._engine.get_function_address(f"kernel_{key}")
            return self._addresses[source]


@cache
def host() -> Machine:
    return Machine()
