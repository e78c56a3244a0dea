"""The base class of callbacks, and what they are told."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from zoospore._eager.tensor.tensor import Tensor


class CallbackParameters(dict[str, Any]):
    """A dict whose items are its attributes too."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"The callback parameters have no {name!r}, only {list(self)}.") from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


class RunContext:
    """The state of a run, and the means to stop it."""

    def __init__(self, original_args: dict[str, Any]) -> None:
        if not isinstance(original_args, dict):
            raise TypeError(f"For 'RunContext', expected a dict, but got {type(original_args).__name__}.")
        self._original_args, self._stop_requested = original_args, False

    def original_args(self) -> Any:
        """The state: `cur_epoch_num`, `cur_step_num`, `batch_num`, `net_outputs` and so on."""
        return self._original_args

    def request_stop(self) -> None:
        """Ends the run after this step. The epoch's and the run's last callbacks are still called."""
        self._stop_requested = True

    def get_stop_requested(self) -> bool:
        """Whether `request_stop` was called."""
        return self._stop_requested


def loss_of(outputs: Any) -> Any:
    """The mean of a step's loss: a float if the loss is the only output, else a NumPy scalar."""
    if isinstance(outputs, tuple | list) and outputs and isinstance(outputs[0], Tensor):
        return np.float32(loss_of(outputs[0]))
    return float(np.mean(outputs.float().asnumpy())) if isinstance(outputs, Tensor) else outputs


def steps_so_far(state: CallbackParameters) -> int:
    """With those before the run was resumed, which `cur_step_num` leaves out."""
    return int(state.cur_step_num + (getattr(state, "initial_step", None) or 0))


def step_in_epoch(state: Any) -> int:
    """Counted from 1."""
    return (steps_so_far(state) - 1) % int(state.batch_num) + 1


class Callback:
    """The base of objects that `Model` calls before and after each run, epoch and step.

    Override the `on_train_*` and `on_eval_*` methods, or the six that both kinds fall back to. Each gets a
    `RunContext`, whose `original_args()` has `cur_epoch_num`, `cur_step_num`, `net_outputs` and more. A run
    enters the callback as a context, so `__exit__` sees an exception that ends it.

    Examples:
        >>> class StopWhenGood(ms.Callback):
        ...     def on_train_step_end(self, run_context):
        ...         state = run_context.original_args()
        ...         if state.net_outputs < 0.5:
        ...             print("stopped at step", state.cur_step_num)
        ...             run_context.request_stop()
        >>> x = np.ones((1, 1), np.float32)
        >>> data = ms.dataset.NumpySlicesDataset((x, 2 * x)).batch(1)
        >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
        >>> model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.25))
        >>> model.train(100, data, StopWhenGood())
        stopped at step 3
    """

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        pass

    def begin(self, run_context: RunContext) -> None:
        """Before training or evaluation."""

    def epoch_begin(self, run_context: RunContext) -> None:
        """Before each epoch of training or evaluation."""

    def step_begin(self, run_context: RunContext) -> None:
        """Before each step of training or evaluation."""

    def step_end(self, run_context: RunContext) -> None:
        """After each step of training or evaluation."""

    def epoch_end(self, run_context: RunContext) -> None:
        """After each epoch of training or evaluation."""

    def end(self, run_context: RunContext) -> None:
        """After training or evaluation."""

    def on_train_begin(self, run_context: RunContext) -> None:
        """Before training."""
        self.begin(run_context)

    def on_train_epoch_begin(self, run_context: RunContext) -> None:
        """Before each epoch of training."""
        self.epoch_begin(run_context)

    def on_train_step_begin(self, run_context: RunContext) -> None:
        """Before each step of training."""
        self.step_begin(run_context)

    def on_train_step_end(self, run_context: RunContext) -> None:
        """After each step of training."""
        self.step_end(run_context)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        """After each epoch of training."""
        self.epoch_end(run_context)

    def on_train_end(self, run_context: RunContext) -> None:
        """After training."""
        self.end(run_context)

    def on_eval_begin(self, run_context: RunContext) -> None:
        """Before evaluation."""
        self.begin(run_context)

    def on_eval_epoch_begin(self, run_context: RunContext) -> None:
        """Before each epoch of evaluation."""
        self.epoch_begin(run_context)

    def on_eval_step_begin(self, run_context: RunContext) -> None:
        """Before each step of evaluation."""
        self.step_begin(run_context)

    def on_eval_step_end(self, run_context: RunContext) -> None:
        """After each step of evaluation."""
        self.step_end(run_context)

    def on_eval_epoch_end(self, run_context: RunContext) -> None:
        """After each epoch of evaluation."""
        self.epoch_end(run_context)

    def on_eval_end(self, run_context: RunContext) -> None:
        """After evaluation."""
        self.end(run_context)


Handler = Callable[[RunContext], object] | None


class LambdaCallback(Callback):
    """A callback made of functions, each of which takes the `RunContext`."""

    def __init__(
        self,
        on_train_epoch_begin: Handler = None,
        on_train_epoch_end: Handler = None,
        on_train_step_begin: Handler = None,
        on_train_step_end: Handler = None,
        on_train_begin: Handler = None,
        on_train_end: Handler = None,
        on_eval_epoch_begin: Handler = None,
        on_eval_epoch_end: Handler = None,
        on_eval_step_begin: Handler = None,
        on_eval_step_end: Handler = None,
        on_eval_begin: Handler = None,
        on_eval_end: Handler = None,
    ) -> None:
        handlers = {
            "on_train_epoch_begin": on_train_epoch_begin,
            "on_train_epoch_end": on_train_epoch_end,
            "on_train_step_begin": on_train_step_begin,
            "on_train_step_end": on_train_step_end,
            "on_train_begin": on_train_begin,
            "on_train_end": on_train_end,
            "on_eval_epoch_begin": on_eval_epoch_begin,
            "on_eval_epoch_end": on_eval_epoch_end,
            "on_eval_step_begin": on_eval_step_begin,
            "on_eval_step_end": on_eval_step_end,
            "on_eval_begin": on_eval_begin,
            "on_eval_end": on_eval_end,
        }
        vars(self).update({event: handler for event, handler in handlers.items() if handler is not None})
