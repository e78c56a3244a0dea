"""Passes a dataset's rows from one rank to others."""

from collections.abc import Iterator, Sequence

from zoospore._core import checks
from zoospore._distributed import groups
from zoospore._eager.operators.comm.messages import receive_object, send_object
from zoospore._eager.tensor.tensor import Tensor
from zoospore.dataset._stream import Stream


class PassingRows(Stream):
    _endless_rows: Iterator[list[Tensor]] | None = None

    def _next_row(self) -> list[Tensor]:
        """After the last row comes the first of the next epoch."""
        if self._endless_rows is None:
            self._endless_rows = self.create_tuple_iterator()
        row = next(self._endless_rows, None) or next(iter(self._endless_rows), None)
        if row is None:
            raise RuntimeError("The dataset has no rows to pass on.")
        return row

    def send(
        self,
        tensor: Tensor | Sequence[Tensor] | None = None,
        dst: int | Sequence[int] = 0,
        group: str | None = None,
    ) -> None:
        """Sends these Tensors, or by default the next row, to each rank of `dst`."""
        targets = checks.integers("send", "dst", dst, 0)
        row = self._next_row() if tensor is None else [tensor] if isinstance(tensor, Tensor) else list(tensor)
        if strays := [type(column).__name__ for column in row if not isinstance(column, Tensor)]:
            raise TypeError(f"For 'send', every column must be a Tensor, but got {strays[0]}.")
        for target in targets:
            send_object("send", row, target, group)

    def recv(self, src: int | Sequence[int] = 0, group: str | None = None) -> object:
        """The row that each rank of `src` sends; for this rank itself, the dataset's next row.

        One row comes without a list around it, and so does its only column.
        """
        rows = [
            self._next_row() if source == groups.place().rank else receive_object("recv", source, group)
            for source in checks.integers("recv", "src", src, 0)
        ]
        while len(rows) == 1 and isinstance(rows[0], list):
            rows = rows[0]
        return rows[0] if len(rows) == 1 else rows
