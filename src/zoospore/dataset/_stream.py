"""The half of `Dataset` that reads rows and describes them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from zoospore._core import checks
from zoospore.dataset import _checks, _saving
from zoospore.dataset._engine import mapping, ordering, running
from zoospore.dataset._engine.cursor import Cursor, Resumed
from zoospore.dataset._engine.rows import Names, Row, as_names, dtype_of, positions, shape_of
from zoospore.dataset._engine.step import Pass, Step
from zoospore.dataset._iterators import DictIterator, TupleIterator
from zoospore.dataset._recording import Recorded
from zoospore.dataset._transfer import TransferDataset, device_queue


class Stream(Recorded):
    _step: Step
    children: Sequence[Stream]
    _cursor: Cursor | None = None

    def create_tuple_iterator(
        self, columns: Names = None, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> TupleIterator:
        """An iterator that gives each row as a list, with a value for each column.

        Args:
            columns: the names of those to give; by default all.
            num_epochs: how many passes the iterator serves; any number for -1. Each loop over it is one pass.
            output_numpy: whether the values are NumPy arrays, not Tensors.
            do_copy: has no effect, as the values are always the caller's own.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset({"x": [1, 2], "y": [10, 20]}, shuffle=False)
            >>> [(x.item(), y.item()) for x, y in data.create_tuple_iterator(num_epochs=1)]
            [(1, 10), (2, 20)]
        """
        _checks.option("an iterator", "do_copy", do_copy)
        names = as_names(columns) or self.get_col_names()
        return TupleIterator(self._for_iterator(), names, num_epochs, output_numpy)

    def create_dict_iterator(
        self, num_epochs: int = -1, output_numpy: bool = False, do_copy: bool = False
    ) -> DictIterator:
        """An iterator that gives each row as a dict by column.

        Args:
            num_epochs: how many passes the iterator serves; any number for -1. Each loop over it is one pass.
            output_numpy: whether the values are NumPy arrays, not Tensors.
            do_copy: has no effect, as the values are always the caller's own.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset({"x": [1, 2], "y": [10, 20]}, shuffle=False)
            >>> next(data.batch(2).create_dict_iterator(output_numpy=True))
            {'x': array([1, 2]), 'y': array([10, 20])}
        """
        _checks.option("an iterator", "do_copy", do_copy)
        return DictIterator(self._for_iterator(), self.get_col_names(), num_epochs, output_numpy)

    def device_que(
        self, send_epoch_end: bool = True, create_data_info_queue: bool = False, queue_name: str = ""
    ) -> TransferDataset:
        """A queue that `ops.GetNext` reads once `send` is called. The two flags tune MindSpore's own."""
        return device_queue(self, send_epoch_end, create_data_info_queue, queue_name)

    def _for_iterator(self) -> Step:
        step, cursor = self._seeded_step(), self._inherited_cursor()
        return step if cursor is None else Resumed(step, cursor)

    def _seeded_step(self) -> Step:
        # Ranks often take seeds of their own later, and their shards must still be cut from one order.
        if not self.is_sharded():
            self._step.follow_seed()
        return self._step

    def _inherited_cursor(self) -> Cursor | None:
        return self._cursor or (self.children[0]._inherited_cursor() if len(self.children) == 1 else None)

    @contextmanager
    def _read_with(self, cursor: Cursor) -> Iterator[int]:
        """Iterators made in the block follow `cursor`. It takes over the init step, which is given."""
        own, former = self._cursor, self._inherited_cursor() or Cursor()
        init_step, former.is_due, self._cursor = former.init_step * former.is_due, False, cursor
        try:
            yield init_step
        finally:
            self._cursor = own

    def set_init_step(self, init_step: int) -> None:
        """Makes the next iterator go on after so many rows or batches, counted over all passes."""
        self._cursor = Cursor(checks.integer("set_init_step", "init_step", init_step, 0))

    def get_init_step(self) -> int:
        """What `set_init_step` was given, here or on the dataset that this one was made from; else 0."""
        return (self._inherited_cursor() or Cursor()).init_step

    def __iter__(self) -> TupleIterator:
        return self.create_tuple_iterator(num_epochs=1)

    def save(self, file_name: str, num_files: int = 1, file_type: str = "mindrecord") -> None:
        """Writes the rows as MindRecord files, with small dtypes widened to 32 bits."""
        checks.one_of("save", "file_type", file_type, ["mindrecord"])
        _saving.save(self.create_dict_iterator(1, output_numpy=True), file_name, num_files)

    def reset(self) -> None:
        """There is nothing to do: each pass starts from the beginning."""

    def get_dataset_size(self) -> int:
        """The number of rows, or of batches, in one pass. `len` gives the same.

        Examples:
            >>> data = ms.dataset.NumpySlicesDataset([1, 2, 3, 4, 5], ["x"], shuffle=False)
            >>> data.get_dataset_size(), data.batch(2).get_dataset_size()
            (5, 3)
        """
        return self._step.size()

    __len__ = get_dataset_size

    @cached_property
    def dataset_size(self) -> int:
        """What `get_dataset_size` gave when this was first read."""
        return self.get_dataset_size()

    def get_batch_size(self) -> int:
        """The rows in a batch: 1 before `batch`, -1 if a function sets it, and a join's last part's."""
        return self.children[-1].get_batch_size() if self.children else 1

    def get_repeat_count(self) -> int:
        """The count of the last `repeat`, or 1."""
        return self.children[-1].get_repeat_count() if self.children else 1

    def get_class_indexing(self) -> dict[str, Any]:
        """The source's label for each class name; empty if it has no names."""
        return self.children[0].get_class_indexing() if self.children else {}

    def num_classes(self) -> int | None:
        """The number of classes, if the source knows it."""
        return self.children[0].num_classes() if self.children else None

    def is_sharded(self) -> bool:
        """Whether it is one shard of several."""
        return any(child.is_sharded() for child in self.children)

    def is_shuffled(self) -> bool:
        """Whether a source or a `shuffle` gives the rows in a random order."""
        return any(child.is_shuffled() for child in self.children)

    def get_col_names(self) -> list[str]:
        """The names of the columns. One that starts with "_meta-" is hidden until it is renamed."""
        return [name for name in self._step.columns if not name.startswith("_meta-")]

    def _first_row(self) -> Row:
        return next(self._shown_rows(1), ())

    def _shown_rows(self, count: int | None = None) -> running.Rows:
        names, step = self.get_col_names(), ordering.Slice(self._step, 0, count)
        return running.rows(
            mapping.Project(step, positions("a dataset", names, step.columns), names), Pass(0)
        )

    def output_shapes(self, estimate: bool = False) -> list[list[int | None]]:
        """The shapes of the first row. `estimate` reads all rows, and gives None for a size that varies."""
        rows = (
            self._shown_rows() if _checks.flag("output_shapes", "estimate", estimate) else [self._first_row()]
        )
        found = {tuple(map(shape_of, row)) for row in rows}
        if len({tuple(map(len, shapes)) for shapes in found}) > 1:
            raise RuntimeError("For 'output_shapes', the rows differ in their numbers of dimensions.")
        return [
            [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
            for shapes in zip(*found, strict=True)
        ]

    def output_types(self) -> list[np.dtype[Any]]:
        """The NumPy dtypes of the first row."""
        return list(map(dtype_of, self._first_row()))
