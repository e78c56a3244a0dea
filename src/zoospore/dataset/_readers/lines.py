"""Random access to the lines of a text file."""

import itertools
from array import array

from zoospore._core import checks
from zoospore.dataset._readers import files
from zoospore.dataset._readers.files import PathLike


class LineReader:
    """Notes where each line of a UTF-8 file starts. Worker processes can share one."""

    def __init__(self, filename: PathLike) -> None:
        self.filename = files.file(self, filename).absolute()
        with files.named(filename), self.filename.open("rb") as stream:
            self._starts = array("q", itertools.accumulate(map(len, stream), initial=0))

    def len(self) -> int:
        """The number of lines."""
        return len(self._starts) - 1

    __len__ = len

    def readline(self, line: int) -> str:
        """The line of this number, from 1, without its ending."""
        checks.number_in("readline", "line", checks.integer("readline", "line", line), 1, self.len())
        start, end = self._starts[line - 1 : line + 1]
        with files.named(self.filename, line), self.filename.open("rb") as stream:
            stream.seek(start)
            return stream.read(end - start).decode("utf-8-sig").rstrip("\r\n")

    def close(self) -> None:
        """There is nothing to do: the file is open only while a line is read."""
