"""The private parts of `Model`'s loop, which libraries use in loops of their own."""

from typing import TypeVar

from zoospore._compat import executor
from zoospore._eager.tensor.tensor import Tensor
from zoospore.dataset._iterators import Iterator
from zoospore.train import Callback, RunContext
from zoospore.train._callbacks.base import loss_of

_T = TypeVar("_T")
_training_dataset: object = None


class StepSync(Callback):
    """Waits for the device after each step, so that later callbacks time it rightly."""

    def step_end(self, run_context: RunContext) -> None:
        executor.sync()


def as_tuple(inputs: _T) -> _T | tuple[_T]:
    """A lone Tensor as a row of one column."""
    return (inputs,) if isinstance(inputs, Tensor) else inputs


def handle_loss(outputs: object) -> object:
    """The first of several outputs, which stays a Tensor; or the mean of the only one, as a float."""
    if isinstance(outputs, tuple | list) and isinstance(outputs[0], Tensor):
        return outputs[0]
    return loss_of(outputs)


def set_training_dataset(dataset: object) -> None:
    global _training_dataset
    _training_dataset = dataset


def get_training_dataset() -> object:
    return _training_dataset


def reset_training_dataset(global_step: int, dataset_size: int) -> None:
    """Makes the iterator that `set_training_dataset` was given go on after so many steps."""
    if not isinstance(_training_dataset, Iterator):
        raise RuntimeError("Only a dataset's iterator can be reset. Give one to _set_training_dataset first.")
    _training_dataset._reset(global_step, dataset_size)
