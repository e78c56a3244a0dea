"""The checkpoints in a folder, for subclasses of `ModelCheckpoint` that save and remove files themselves."""

import os
import re
from pathlib import Path


class CheckpointManager:
    def __init__(self, format: str = "ckpt") -> None:
        self._format = format
        self.ckpoint_filelist: list[str] = []

    @property
    def ckpoint_num(self) -> int:
        return len(self.ckpoint_filelist)

    def update_ckpoint_filelist(self, directory: str, prefix: str) -> None:
        """Lists the files `<prefix>-<epoch>_<step>`, oldest first."""
        pattern = re.compile(rf"{re.escape(prefix)}-[\W\d_]*\.{re.escape(self._format)}")
        paths = [os.path.join(directory, name) for name in os.listdir(directory) if pattern.fullmatch(name)]
        self.ckpoint_filelist = sorted(paths, key=lambda path: (os.path.getmtime(path), len(path), path))

    def remove_ckpoint_file(self, file_name: str) -> None:
        Path(file_name).unlink(missing_ok=True)
        self.ckpoint_filelist = [path for path in self.ckpoint_filelist if path != file_name]

    def remove_oldest_ckpoint_file(self) -> None:
        self.remove_ckpoint_file(self.ckpoint_filelist[0])

    def keep_one_ckpoint_per_minutes(self, minutes: float, cur_time: float) -> None:
        """Of the files of the last `minutes`, only the first stays."""
        recent = [path for path in self.ckpoint_filelist if cur_time - os.path.getmtime(path) < 60 * minutes]
        for path in recent[1:]:
            self.remove_ckpoint_file(path)
