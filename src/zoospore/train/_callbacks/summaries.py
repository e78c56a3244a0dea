"""SummaryCollector: a SummaryRecord that a Model's run fills."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from zoospore._core import checks
from zoospore._eager.tensor.tensor import Tensor
from zoospore.train._callbacks.base import Callback, RunContext, loss_of
from zoospore.train._snapshots import Snapshots
from zoospore.train._summaries import SummaryRecord, exports_tensors

_SWITCHES = ("metric", "graph", "train_lineage", "eval_lineage", "input_data", "dataset_graph")
_DEFAULTS: dict[str, Any] = {f"collect_{name}": True for name in _SWITCHES}
_DEFAULTS |= {"histogram_regular": None, "collect_landscape": None}
_MOST_TENSOR_STEPS = 20
_DEFAULT_HISTOGRAMS = 5


def _lines(facts: Mapping[str, Any]) -> str:
    return "\n".join(f"{key}: {value}" for key, value in facts.items())


def _choices(specified: dict[str, Any] | None, keep_defaults: bool) -> dict[str, Any]:
    if not isinstance(specified, dict | None) or not isinstance(keep_defaults, bool):
        raise TypeError(
            "For 'SummaryCollector', 'collect_specified_data' must be a dict, 'keep_default_action' a bool."
        )
    for key, value in (specified or {}).items():
        checks.one_of("SummaryCollector", "collect_specified_data", key, _DEFAULTS)
        kind = {"histogram_regular": str, "collect_landscape": dict}.get(key, bool)
        if value is not None and not isinstance(value, kind):
            raise TypeError(f"For 'SummaryCollector', {value!r} does not suit {key!r}.")
    return (_DEFAULTS if keep_defaults else {}) | (specified or {})


class SummaryCollector(Callback):
    """At the first step and each `collect_freq`-th, records the loss, some weights and the summary operators.

    It also records the first batch of images, and as text the network, the settings and the results.
    """

    def __init__(
        self,
        summary_dir: str | os.PathLike[str],
        collect_freq: int = 10,
        num_process: int = 32,
        collect_specified_data: dict[str, Any] | None = None,
        keep_default_action: bool = True,
        custom_lineage_data: dict[str, Any] | None = None,
        collect_tensor_freq: int | None = None,
        max_file_size: int | None = None,
        export_options: dict[str, Any] | None = None,
    ) -> None:
        self._folder, self._limit, self._exports = Path(summary_dir).resolve(), max_file_size, export_options
        self._every = checks.integer("SummaryCollector", "collect_freq", collect_freq, 1)
        self._tensors_every = collect_tensor_freq
        if collect_tensor_freq is not None:
            checks.integer("SummaryCollector", "collect_tensor_freq", collect_tensor_freq, 1)
        if not isinstance(custom_lineage_data, dict | None):
            raise TypeError("For 'SummaryCollector', 'custom_lineage_data' must be a dict.")
        exports_tensors("SummaryCollector", export_options)
        self._choices, self._custom = (
            _choices(collect_specified_data, keep_default_action),
            custom_lineage_data,
        )
        pattern = self._choices.get("histogram_regular")
        self._pattern = None if pattern is None else re.compile(pattern)
        landscape = self._choices.get("collect_landscape")
        self._snapshots = None if landscape is None else Snapshots(self._folder, landscape)

    def __enter__(self) -> Self:
        self._record = SummaryRecord(self._folder, max_file_size=self._limit, export_options=self._exports)
        self._is_first = True
        return self

    def __exit__(self, *error: Any) -> None:
        self._record.close()

    def _wants(self, name: str) -> bool:
        return bool(self._choices.get(f"collect_{name}"))

    def begin(self, run_context: RunContext) -> None:
        self._record.set_mode(run_context.original_args().mode)

    def epoch_end(self, run_context: RunContext) -> None:
        if self._snapshots is not None and (state := run_context.original_args()).mode == "train":
            self._snapshots.offer("epoch", state.cur_epoch_num, state.network)

    def step_end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        if state.mode != "train":
            return
        step, is_first, self._is_first = state.cur_step_num, self._is_first, False
        if self._snapshots is not None:
            self._snapshots.offer("step", step, state.network)
        # A sink takes a whole epoch between two calls, and then the frequencies count epochs.
        now, total = step, state.epoch_num * state.batch_num
        if state.get("dataset_sink_mode"):
            now, total = state.cur_epoch_num, state.epoch_num
        tensors_every = self._tensors_every or self._every * math.ceil(
            total / self._every / _MOST_TENSOR_STEPS
        )
        is_due, tensors_due = (is_first or now % every == 0 for every in (self._every, tensors_every))
        if is_first:
            self._add_beginning(state)
        if is_due:
            self._add_progress(state)
        if is_due or tensors_due:
            self._record.record(step, plugin_filter=lambda kind: tensors_due if kind == "tensor" else is_due)

    def _add_beginning(self, state: Any) -> None:
        if self._wants("graph"):
            self._record.add_value("graph", "network", state.train_network)
        if self._wants("dataset_graph"):
            dataset = state.train_dataset
            facts = {"type": type(dataset).__name__, "batches": dataset.get_dataset_size()}
            self._record.add_value("dataset_graph", "dataset", _lines(facts))
        first = (state.get("train_dataset_element") or [None])[0]
        if (
            self._wants("input_data")
            and isinstance(first, Tensor)
            and first.ndim == 4
            and first.shape[1] in (1, 3)
        ):
            self._record.add_value("image", "input_data/auto", first)

    def _add_progress(self, state: Any) -> None:
        if self._wants("metric") and hasattr(loss := loss_of(state.net_outputs), "__float__"):
            self._record.add_value("scalar", "loss/auto", Tensor(float(loss)))
        if "histogram_regular" in self._choices:
            weights = (
                state.train_network.trainable_params()
                if state.optimizer is None
                else state.optimizer.parameters
            )
            if self._pattern is None:
                chosen = weights[:_DEFAULT_HISTOGRAMS]
            else:
                chosen = [weight for weight in weights if self._pattern.match(weight.name)]
            for weight in chosen:
                self._record.add_value("histogram", f"{weight.name}/auto", weight)

    def end(self, run_context: RunContext) -> None:
        state = run_context.original_args()
        plugin = f"{state.mode}_lineage"
        if self._wants(plugin):
            facts = state.metrics if state.mode == "eval" else self._training_facts(state)
            self._record.add_value(plugin, plugin, _lines(facts))
        if self._custom:
            self._record.add_value("custom_lineage_data", "custom_lineage_data", _lines(self._custom))
        self._record.record(state.cur_step_num, plugin_filter=lambda kind: "lineage" in kind)

    @staticmethod
    def _training_facts(state: Any) -> dict[str, Any]:
        parts = {
            key: type(state[key]).__name__
            for key in ("network", "loss_fn", "optimizer")
            if state[key] is not None
        }
        return parts | {
            "epochs": state.epoch_num,
            "steps": state.cur_step_num,
            "loss": loss_of(state.get("net_outputs")),
            "checkpoint": state.latest_ckpt_file,
        }
