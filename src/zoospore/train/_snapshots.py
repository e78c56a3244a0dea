"""The weights that a run keeps for its loss landscapes, and the options of those."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._core.files import atomic_write
from zoospore.train._files import write_records

_NAME, FOLDER, METADATA = "collect_landscape", "ckpt_dir", "train_metadata.json"


@dataclass(frozen=True)
class Options:
    landscape_size: int = 40
    unit: str = "step"
    create_landscape: Mapping[str, bool] = field(default_factory=lambda: {"train": True, "result": True})
    num_samples: int = 128
    intervals: Sequence[Sequence[int]] = ()

    def updated(self, given: Mapping[str, object]) -> "Options":
        if not isinstance(given, Mapping):
            raise TypeError(f"'{_NAME}' must be a dict, but got {given!r}.")
        for key in given:
            checks.one_of(_NAME, "a key", key, vars(self))
        new = dataclasses.replace(self, **given)  # type: ignore[arg-type]
        checks.number_in(
            _NAME, "landscape_size", checks.integer(_NAME, "landscape_size", new.landscape_size), 3, 256
        )
        checks.one_of(_NAME, "unit", new.unit, ("step", "epoch"))
        checks.integer(_NAME, "num_samples", new.num_samples, 1)
        for kind in new.create_landscape:
            checks.one_of(_NAME, "create_landscape", kind, ("train", "result"))
        if not new.intervals or any(
            len(set(checks.integers(_NAME, "intervals", x, 1))) < 3 for x in new.intervals
        ):
            raise ValueError(f"For '{_NAME}', 'intervals' must be lists of three or more steps or epochs.")
        return new


class Snapshots:
    """Keeps the weights at the steps or epochs that the intervals list."""

    def __init__(self, summary_dir: Path, given: Mapping[str, object]) -> None:
        self._options, self._folder = Options().updated(given), summary_dir / FOLDER

    def offer(self, unit: str, count: int, network: Cell) -> None:
        if unit == self._options.unit and any(count in interval for interval in self._options.intervals):
            self._folder.mkdir(parents=True, exist_ok=True)
            with atomic_write(self._folder / METADATA) as temporary:
                temporary.write_text(json.dumps(dataclasses.asdict(self._options)))
            weights = {weight.name: weight.asnumpy() for weight in network.get_parameters()}
            write_records(self._folder / f"{unit}_{count}.ckpt", weights)
