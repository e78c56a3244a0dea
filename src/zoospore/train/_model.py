"""Model: the loops of training, evaluation and prediction."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, cast

import numpy as np

from zoospore import _progress
from zoospore._cell.cell import Cell
from zoospore._core import checks, context, devices
from zoospore._core.notices import warn_once
from zoospore._distributed import settings
from zoospore._metrics.averages import Loss
from zoospore._metrics.base import Metric
from zoospore._metrics.registry import get_metrics
from zoospore.amp._building import build_train_network, check_options
from zoospore.boost import AutoBoost, GroupLossScaleManager
from zoospore.dataset import Dataset
from zoospore.nn._optimizers.base import Optimizer
from zoospore.nn._training.wrappers import WithEvalCell, WithLossCell
from zoospore.train._callbacks.base import CallbackParameters, RunContext
from zoospore.train._callbacks.manager import CallbackManager, Callbacks, as_list
from zoospore.train._feeding import DatasetHelper, check_sink, connect_network_with_dataset
from zoospore.train._resuming.progress import Progress, stopped_within
from zoospore.train._resuming.reading import Reading, skip_passes

Notify = Callable[[str, RunContext], None]


class _Score(np.float64):
    """Prints in a dict as `0.5`, which logs and their parsers expect, not as NumPy 2's `np.float64(0.5)`."""

    def __repr__(self) -> str:
        return repr(float(self))


def _device_sinks() -> bool:
    """As in MindSpore, a CPU takes each epoch whole and step by step, whatever `dataset_sink_mode` says."""
    return devices.current().type != "cpu"


class Model:
    """The loops of training, evaluation and prediction around a network.

    Args:
        network: the Cell.
        loss_fn: a Cell of the network's output and the label; each batch must then have two columns, the data
            and the label. Without it the network gets all columns, and gives the loss itself.
        optimizer: without it, the network must update its weights itself.
        metrics: for `eval`, a dict of Metrics by name, or a set of names such as "accuracy" and "loss".
        eval_network: a Cell whose outputs go to the metrics, in place of the network with its loss.
        eval_indexes: the positions of the loss, the predictions and the labels among those outputs. With
            None, each metric gets all.
        amp_level: as for `amp.auto_mixed_precision`. "O2" also scales the loss dynamically.
        boost_level: "O1" and "O2" apply the methods of `boost`.
        **kwargs: those of `amp.build_train_network`, such as `loss_scale_manager`.

    Examples:
        >>> x = np.linspace(-1, 1, 8, dtype=np.float32).reshape(8, 1)
        >>> data, net = ms.dataset.NumpySlicesDataset((x, 3 * x + 1)).batch(8), nn.Dense(1, 1)
        >>> model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.6), metrics={"loss"})
        >>> model.train(10, data)
        >>> print(model.eval(data)["loss"] < 1e-3, round(model.predict(Tensor([[2.0]])).item()))
        True 7
    """

    def __init__(
        self,
        network: Cell,
        loss_fn: Cell | None = None,
        optimizer: Cell | None = None,
        metrics: dict[str, Metric] | set[str] | None = None,
        eval_network: Cell | None = None,
        eval_indexes: Sequence[int] | None = None,
        amp_level: str = "O0",
        boost_level: str = "O0",
        **kwargs: Any,
    ) -> None:
        check_options("Model", amp_level, boost_level, kwargs)
        if boost_level != "O0" and optimizer is not None:
            booster = AutoBoost(boost_level, kwargs.pop("boost_config_dict", ""))
            network, optimizer = booster.network_auto_process_train(network, cast(Optimizer, optimizer))
        self._network = self._predict_network = network
        self._loss_fn, self._optimizer, self._amp_level = loss_fn, optimizer, amp_level
        manager = kwargs.get("loss_scale_manager")
        # Scales by group are Parameters of the network, which the training step keeps up to date.
        self._loss_scale_manager = None if isinstance(manager, GroupLossScaleManager) else manager
        if optimizer is not None:
            self._train_network = build_train_network(
                network, optimizer, loss_fn, amp_level, boost_level, **kwargs
            )
        elif manager is not None:
            raise ValueError("For 'Model', 'loss_scale_manager' needs an 'optimizer'.")
        else:
            self._train_network = network if loss_fn is None else WithLossCell(network, loss_fn)
        self._metric_fns = get_metrics(metrics) or {}
        if eval_indexes is not None and len(eval_indexes) != 3:
            raise ValueError(
                f"For 'Model', 'eval_indexes' must be three positions, but got {eval_indexes!r}."
            )
        if self._metric_fns and eval_network is None:
            if loss_fn is None:
                raise ValueError("For 'Model', 'metrics' need a 'loss_fn' or an 'eval_network'.")
            eval_network = WithEvalCell(network, loss_fn, amp_level in ("O2", "O3", "auto"))
            eval_indexes = [0, 1, 2]
        self._eval_network: Any = eval_network
        self._eval_indexes = eval_indexes
        self._backbone_is_train = True

    @property
    def train_network(self) -> Cell:
        """The Cell that makes one step of training."""
        return self._train_network

    @property
    def eval_network(self) -> Cell | None:
        """The Cell whose outputs go to the metrics."""
        network: Cell | None = self._eval_network
        return network

    @property
    def predict_network(self) -> Cell:
        """The network itself."""
        return self._predict_network

    def train(
        self,
        epoch: int,
        train_dataset: Any,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """Trains the network in training mode, with one step for each batch.

        Args:
            epoch: the number of the last epoch, counted from 1.
            train_dataset: a batched dataset.
            callbacks: a Callback, or a list of them.
            dataset_sink_mode: on a GPU, whether an epoch is `sink_size` steps of a stream that goes on across
                epochs. In GRAPH_MODE the callbacks then hear of its last step alone.
            sink_size: those steps; -1 for the whole dataset. On the CPU it only sets how steps are numbered.
            initial_epoch: how many epochs are done already. If a checkpoint of that epoch or of the next was
                loaded, the run goes on from its very step.

        Examples:
            >>> x = np.ones((1, 1), np.float32)
            >>> data = ms.dataset.NumpySlicesDataset((x, 2 * x)).batch(1)
            >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
            >>> model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.25))
            >>> model.train(2, data)
            >>> net.weight.tolist()
            [[1.5]]
        """
        self._run_epochs(epoch, train_dataset, callbacks, dataset_sink_mode, sink_size, initial_epoch)

    def fit(
        self,
        epoch: int,
        train_dataset: Any,
        valid_dataset: Any = None,
        valid_frequency: int | Sequence[int] = 1,
        callbacks: Callbacks = None,
        dataset_sink_mode: bool = False,
        valid_dataset_sink_mode: bool = False,
        sink_size: int = -1,
        initial_epoch: int = 0,
    ) -> None:
        """`train`, with an evaluation after some epochs. Callbacks find its results in `metrics`.

        Args:
            epoch, train_dataset, callbacks, dataset_sink_mode, sink_size, initial_epoch: as for `train`.
            valid_dataset: the batches to evaluate on, for which the Model needs `metrics`; or None.
            valid_frequency: the epochs from one evaluation to the next, or a list of those after which one is
                due.
            valid_dataset_sink_mode: as `dataset_sink_mode` of `eval`.

        Examples:
            >>> x = np.ones((1, 1), np.float32)
            >>> data = ms.dataset.NumpySlicesDataset((x, 2 * x)).batch(1)
            >>> net = nn.Dense(1, 1, weight_init="zeros", has_bias=False)
            >>> model = ms.Model(net, nn.MSELoss(), nn.SGD(net.trainable_params(), 0.25), metrics={"mae"})
            >>> model.fit(2, data, data, callbacks=ms.LossMonitor(0))
            Eval result: epoch 1, metrics: {'mae': 1.0}
            Eval result: epoch 2, metrics: {'mae': 0.5}
        """
        due: Collection[int] = ()
        if valid_dataset is not None:
            self._require_metrics("fit")
            due = checks.integers("fit", "valid_frequency", valid_frequency, 1)
            if isinstance(valid_frequency, int):
                due = range(valid_frequency, epoch + 1, valid_frequency)
        validation = valid_dataset, valid_dataset_sink_mode, due
        self._run_epochs(
            epoch, train_dataset, callbacks, dataset_sink_mode, sink_size, initial_epoch, *validation
        )

    def eval(
        self, valid_dataset: Any, callbacks: Callbacks = None, dataset_sink_mode: bool = False
    ) -> dict[str, Any]:
        """Runs the network in evaluation mode over a dataset, and feeds the Model's `metrics`.

        Args:
            valid_dataset: a batched dataset.
            callbacks: a Callback, or a list of them.
            dataset_sink_mode: is only told to the callbacks; an evaluation always goes batch by batch.

        Returns:
            A dict of the metrics' results by name.

        Examples:
            >>> scores = np.array([[0.9, 0.1], [0.6, 0.4]], np.float32)
            >>> data = ms.dataset.NumpySlicesDataset((scores, np.array([0, 1], np.int32))).batch(2)
            >>> ms.Model(nn.Identity(), nn.CrossEntropyLoss(), metrics={"accuracy"}).eval(data)
            {'accuracy': 0.5}
        """
        self._require_metrics("eval")
        state = CallbackParameters(network=self._network, list_callback=as_list(callbacks))
        with CallbackManager(callbacks) as manager:
            return self._evaluate(state, valid_dataset, dataset_sink_mode, manager.notify)

    def predict(self, *predict_data: Any, backend: str | None = None, config: Any = None) -> Any:
        """The network's output in evaluation mode, in which it leaves the network.

        Args:
            *predict_data: the network's inputs.
            backend, config: for MindSpore Lite, which is not offered. `backend` must be None.

        Examples:
            >>> ms.Model(nn.Dropout(p=0.5).set_train()).predict(ops.ones(3)).tolist()
            [1.0, 1.0, 1.0]
        """
        if backend is not None:
            raise NotImplementedError(f"For 'predict', zoospore does not offer backend={backend!r}.")
        self._set_mode(self._predict_network, False, always=True)
        return self._predict_network(*predict_data)

    def build(
        self,
        train_dataset: Any = None,
        valid_dataset: Any = None,
        sink_size: int = -1,
        epoch: int = 1,
        sink_mode: bool = True,
    ) -> None:
        """In GRAPH_MODE, compiles the networks for the datasets' first batches without running them."""
        if valid_dataset is not None:
            self._require_metrics("build")
        for network, dataset in ((self._eval_network, valid_dataset), (self._train_network, train_dataset)):
            if dataset is not None and context.graph_mode():
                self._set_mode(network, network is self._train_network, always=True)
                network.compile(*next(iter(DatasetHelper(dataset, False))))

    def _require_metrics(self, operator: str) -> None:
        if not self._metric_fns:
            raise ValueError(f"For '{operator}', the Model must be given 'metrics'.")

    def _set_mode(self, network: Cell, training: bool, always: bool = False) -> None:
        """The networks share their layers, and a callback may evaluate in the middle of training."""
        if always or network.training != training or self._backbone_is_train != training:
            network.set_train(training)
            self._backbone_is_train = training

    def _train_state(self, epoch: int, dataset: Any, callbacks: Callbacks, steps: int) -> CallbackParameters:
        return CallbackParameters(
            mode="train",
            network=self._network,
            train_network=self._train_network,
            loss_fn=self._loss_fn,
            optimizer=self._optimizer,
            train_dataset=dataset,
            train_dataset_element=None,
            list_callback=as_list(callbacks),
            epoch_num=epoch,
            batch_num=steps,
            cur_step_num=0,
            parallel_mode=settings.parallel_mode(),
            device_number=settings.get_auto_parallel_context("device_num"),
            last_save_ckpt_step=None,
            latest_ckpt_file=None,
            initial_step=None,
        )

    def _run_epochs(
        self,
        epoch: int,
        dataset: Any,
        callbacks: Callbacks,
        sink: bool,
        sink_size: int,
        initial_epoch: int,
        valid_dataset: Any = None,
        valid_sink: bool = False,
        valid_epochs: Collection[int] = (),
    ) -> None:
        check_sink("train", sink, sink_size)
        left = checks.integer("train", "epoch", epoch, 1) - checks.integer(
            "train", "initial_epoch", initial_epoch, 0
        )
        if left < 0 or not (left or stopped_within(self._train_network, epoch)):
            raise ValueError(
                f"For 'train', 'initial_epoch' must be below 'epoch', but got {initial_epoch} and {epoch}."
            )
        if not (size := dataset.get_dataset_size()):
            raise ValueError("For 'train', the dataset is empty.")
        state = self._train_state(epoch, dataset, callbacks, sink_size if sink and sink_size > 0 else size)
        # A program for an accelerator has counted its epochs in sinks.
        can_sink = _device_sinks() or (state.batch_num != size and devices.asked_target() != "CPU")
        if state.batch_num != size and not can_sink:
            warn_once(
                "On the CPU an epoch takes the whole dataset; 'sink_size' only sets how steps are numbered."
            )
        state.dataset_sink_mode = sink = sink and can_sink
        reading, init_step = None, 0
        with ExitStack() as stack:
            if isinstance(dataset, Dataset):
                reading = Reading(dataset._seeded_step(), sink)
                init_step = stack.enter_context(dataset._read_with(reading))
            helper = DatasetHelper(dataset, sink, sink_size)
        network = connect_network_with_dataset(self._train_network, helper) if sink else self._train_network
        if valid_dataset is not None:
            state.valid_dataset = valid_dataset
        run, length = RunContext(state), state.batch_num if sink else size
        progress = Progress(state, self._loss_scale_manager, reading, length, initial_epoch)
        self._set_mode(network, True, always=True)
        with closing(progress), CallbackManager(callbacks) as manager:
            manager.notify("on_train_begin", run)
            progress.begin(init_step)
            self._catch_up(run, progress, valid_epochs, valid_sink)
            first = progress.epoch + progress.is_complete
            done = (first - 1) * length + (0 if progress.is_complete else progress.step)
            with _progress.bar("Training", "step", epoch * length, done) as bar:
                for number in range(first, epoch + 1):
                    if progress.behind and run.get_stop_requested():
                        break
                    state.cur_epoch_num = number
                    bar.describe(f"Epoch {number}/{epoch}")
                    with progress.beginning(number):
                        manager.notify("on_train_epoch_begin", run)
                    self._train_steps(network, helper, run, manager.notify, progress, bar)
                    self._end_epoch(run, manager, number in valid_epochs, valid_sink)
                    progress.settle()
                    if run.get_stop_requested():
                        break
            manager.notify("on_train_end", run)

    def _catch_up(self, run: RunContext, progress: Progress, due: Collection[int], sink: bool) -> None:
        """A checkpoint is made before its epoch is judged. So the callbacks that judge one do that now."""
        state, epoch = run.original_args(), progress.epoch
        if isinstance(dataset := state.get("valid_dataset"), Dataset):
            validated = epoch if progress.is_complete and not progress.behind else epoch - 1
            skip_passes(dataset._seeded_step(), sum(number <= validated for number in due))
        if progress.behind:
            state.cur_epoch_num = epoch
            self._end_epoch(run, CallbackManager(progress.behind), epoch in due, sink)

    def _end_epoch(self, run: RunContext, manager: CallbackManager, validates: bool, sink: bool) -> None:
        state = run.original_args()
        if validates:
            self._validate(state, sink, manager)
        manager.notify("on_train_epoch_end", run)
        if validates:
            del state["metrics"], state["eval_results"]

    def _train_steps(
        self,
        network: Cell,
        helper: DatasetHelper,
        run: RunContext,
        notify: Notify,
        progress: Progress,
        bar: _progress.Bar,
    ) -> None:
        def take(outputs: object) -> None:
            progress.count(helper.sink_size())
            bar.advance(helper.sink_size())
            self._update_loss_scale(outputs)

        def calls() -> Iterator[Sequence[object]]:
            for inputs in helper._rest(progress.step):
                yield inputs
                if not progress.is_complete:
                    progress.settle()
            progress.end_data()

        self._run_steps(network, calls(), run, notify, take, helper.sink_size)
        if not progress.is_complete:
            progress.settle()
            run.original_args().epoch_was_cut = True

    def _run_steps(
        self,
        network: Cell,
        calls: Iterable[Sequence[object]],
        run: RunContext,
        notify: Notify,
        take: Callable[[Any], None],
        steps_in_call: Callable[[], int] = lambda: 1,
    ) -> None:
        """One epoch of training or evaluation; `take` gets each step's outputs before the callbacks do."""
        state = run.original_args()
        mode = state.mode
        for inputs in calls:
            if mode == "train" and self._loss_fn is not None and len(inputs) not in (0, 2):
                raise ValueError(
                    f"With a 'loss_fn' the dataset must have two columns, but it has {len(inputs)}."
                )
            state.cur_step_num += steps_in_call()
            state[f"{mode}_dataset_element"] = inputs
            notify(f"on_{mode}_step_begin", run)
            self._set_mode(network, mode == "train")
            state.net_outputs = network(*inputs)
            take(state.net_outputs)
            notify(f"on_{mode}_step_end", run)
            if run.get_stop_requested():
                break

    def _update_loss_scale(self, outputs: Any) -> None:
        manager = self._loss_scale_manager
        if manager is not None and manager.get_drop_overflow_update():
            manager.update_loss_scale(bool(outputs[1]))

    def _validate(self, state: CallbackParameters, sink: bool, manager: CallbackManager) -> None:
        """Callbacks that were written for training alone do not see this evaluation's steps."""
        loss = Loss() if self._eval_indexes else None
        notify = partial(manager.notify, inherited=False)
        inner = CallbackParameters(state)
        self._evaluate(inner, state.valid_dataset, sink, notify, loss)
        state.update(metrics=inner.metrics, eval_results=inner.eval_results, eval_network=self._eval_network)

    def _evaluate(
        self, state: CallbackParameters, dataset: Any, sink: bool, notify: Notify, loss: Loss | None = None
    ) -> dict[str, Any]:
        def take(outputs: Any) -> None:
            bar.advance()
            self._update_metrics(outputs)
            if loss is not None and self._eval_indexes:
                loss.update(outputs[self._eval_indexes[0]].reshape(-1))

        check_sink("eval", sink, -1)
        state.update(
            mode="eval",
            eval_network=self._eval_network,
            valid_dataset=dataset,
            batch_num=dataset.get_dataset_size(),
            cur_step_num=0,
            initial_step=None,
            dataset_sink_mode=sink and _device_sinks(),
        )
        run = RunContext(state)
        self._clear_metrics()
        self._set_mode(self._eval_network, False, always=True)
        notify("on_eval_begin", run)
        notify("on_eval_epoch_begin", run)
        # The metrics need every batch's outputs, so even a sink takes one step at a time.
        with _progress.bar("Evaluating", "batch", state.batch_num) as bar:
            self._run_steps(self._eval_network, DatasetHelper(dataset, False), run, notify, take)
        notify("on_eval_epoch_end", run)
        state.metrics = metrics = self._get_metrics()
        state.eval_results = metrics | ({} if loss is None else {"eval_loss": loss.eval()})
        notify("on_eval_end", run)
        return metrics

    def _clear_metrics(self) -> None:
        for metric in self._metric_fns.values():
            metric.clear()

    def _update_metrics(self, outputs: Any) -> None:
        outputs = outputs if isinstance(outputs, tuple | list) else (outputs,)
        if self._eval_indexes is not None and len(outputs) <= max(self._eval_indexes):
            raise ValueError(f"'eval_indexes' is {self._eval_indexes}, but there are {len(outputs)} outputs.")
        for metric in self._metric_fns.values():
            if self._eval_indexes is None:
                metric.update(*outputs)
            else:
                chosen = self._eval_indexes[:1] if isinstance(metric, Loss) else self._eval_indexes[1:]
                metric.update(*(outputs[at] for at in chosen))

    def _get_metrics(self) -> dict[str, Any]:
        results = {name: metric.eval() for name, metric in self._metric_fns.items()}
        return {name: _Score(each) if type(each) is np.float64 else each for name, each in results.items()}
