"""The Primitive with which programs keep a generator's state in two Tensors of their own."""

from collections.abc import Sequence

import torch

from zoospore._core import checks, generator
from zoospore._core.conversion import to_payload
from zoospore._core.holder import unwrap, wrap
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.tensor import Tensor
from zoospore.ops import Primitive

#: By their numbers.
_COMMANDS = ("_step", "seed", "get_state", "set_state", "manual_seed", "initial_seed")


class Generator(Primitive):
    def __call__(self, cmd: int, inputs: Sequence[Tensor | int]) -> tuple[Tensor, Tensor, Tensor]:
        """Runs a method of `mindspore.Generator` on a seed, an offset and its argument, and updates the two.

        It gives the seed, the offset and the state; for a step, those from before it.
        """
        command = _COMMANDS[checks.one_of(self.name, "cmd", cmd, range(len(_COMMANDS)))]
        seed, offset, *arguments = inputs
        if not isinstance(seed, Tensor) or not isinstance(offset, Tensor):
            raise TypeError(f"For '{self.name}', the seed and the offset must be Tensors.")
        source = generator.Generator()
        source._stream.restart(int(unwrap(self.name, seed)), int(unwrap(self.name, offset)))
        before = source.get_state()
        if command == "manual_seed":
            arguments = [int(to_payload(each)) for each in arguments]
        getattr(source, command)(*arguments)
        for target, value in zip((seed, offset), source._stream._data.unbind(), strict=True):
            writes.copy_(target, wrap(value))
        state = before if command == "_step" else source.get_state()
        first, second = state._data.view(torch.int64).clone().unbind()
        return wrap(first), wrap(second), state
