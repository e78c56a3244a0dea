"""The end of a pipeline that a network reads through `ops.GetNext`."""

import uuid
from typing import TYPE_CHECKING

import numpy as np

from zoospore._eager.tensor.tensor import Tensor
from zoospore.dataset import _checks
from zoospore.dataset._iterators import TupleIterator
from zoospore.ops._classes.queues import Queue

if TYPE_CHECKING:
    from zoospore.dataset._stream import Stream


class TransferDataset:
    """What `device_que` gives. A row is made when it is asked for, apart from what workers make ahead."""

    def __init__(self, source: "Stream", queue_name: str) -> None:
        self.children, self.queue_name = [source], queue_name or str(uuid.uuid4())
        self._rows: TupleIterator | None = None
        self._queue: Queue | None = None
        self._epochs_left, self._is_stopped = 0, False

    def send(self, num_epochs: int = -1) -> None:
        """Starts to feed the queue with so many passes; without end for -1."""
        self.release()
        self._rows = self.children[0].create_tuple_iterator(num_epochs=num_epochs)
        self._epochs_left, self._is_stopped = num_epochs, False
        self._queue = Queue(iter(self._next_row, None), self.queue_name)

    def _next_row(self) -> list[Tensor]:
        if self._is_stopped:
            raise RuntimeError(f"For 'GetNext', the queue {self.queue_name!r} waits for continue_send().")
        # One pass may end here. If the next has no rows either, none has.
        for _ in range(2):
            if self._rows is None or not self._epochs_left:
                break
            if (row := next(self._rows, None)) is not None:
                return row
            self._epochs_left -= 1
        raise RuntimeError(f"For 'GetNext', the queue {self.queue_name!r} has given all of its rows.")

    def stop_send(self) -> None:
        """Holds the rows back until `continue_send`."""
        self._is_stopped = True

    def continue_send(self) -> None:
        """Goes on with the row at which `stop_send` stopped."""
        self._is_stopped = False

    def release(self) -> None:
        """Ends the feeding, and the pipeline's workers."""
        if self._rows is not None:
            self._rows.stop()
        self._rows = self._queue = None

    def get_data_info(self) -> tuple[list[np.dtype[np.generic]], list[list[int | None]]]:
        """The dtypes and the shapes of the first row."""
        return self.children[0].output_types(), self.children[0].output_shapes()

    def get_dataset_size(self) -> int:
        """The number of rows, or of batches, in one pass."""
        return self.children[0].get_dataset_size()

    def get_batch_size(self) -> int:
        """The rows in a batch."""
        return self.children[0].get_batch_size()

    def get_repeat_count(self) -> int:
        """The count of the last `repeat`, or 1."""
        return self.children[0].get_repeat_count()

    def get_col_names(self) -> list[str]:
        """The names of the columns."""
        return self.children[0].get_col_names()

    def __iter__(self) -> TupleIterator:
        raise RuntimeError(
            "The rows of 'device_que' are read by ops.GetNext. Iterate over its source instead."
        )


def device_queue(source: "Stream", marks_epochs: bool, keeps_info: bool, name: str) -> TransferDataset:
    _checks.flag("device_que", "send_epoch_end", marks_epochs)
    _checks.flag("device_que", "create_data_info_queue", keeps_info)
    return TransferDataset(source, _checks.typed("device_que", "queue_name", name, str))
