"""How far a `Model` has trained: what its checkpoints note, and how it goes on from one."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, SupportsFloat

from zoospore._cell.cell import Cell
from zoospore._core import random
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import Parameter
from zoospore._formats.encryption import Cipher
from zoospore.amp import DynamicLossScaleManager
from zoospore.train import _background
from zoospore.train._callbacks.base import CallbackParameters, loss_of
from zoospore.train._callbacks.control import EarlyStopping, Watching
from zoospore.train._files import replace_note
from zoospore.train._resuming import draws, holders, origins
from zoospore.train._resuming.notes import Note, Position, encoded
from zoospore.train._resuming.reading import Reading

#: The attributes in which objects count a run's course.
_COUNTERS = {
    Watching: ("wait", "best", "cooldown_counter", "_judged", "_best_epoch", "_best_file"),
    DynamicLossScaleManager: ("loss_scale", "cur_iter", "last_overflow_iter", "bad_step"),
}


class _Ended:
    """A run that is over. Unlike `Progress`, it keeps neither the network nor the dataset alive."""

    is_over = True

    def __init__(self, note: Note) -> None:
        self._note = note

    def note_for(self, path: Path, cipher: Cipher | None, saved: object) -> Note:
        position, now = self._note["position"].copy(), draws.generators()
        position["generators"] = {name: now[name] for name in position["generators"]}
        where = draws.capture(holders.cells_of(saved))
        return {"draws": where, "values": self._note["values"], "position": position}


class _Save(NamedTuple):
    path: Path
    cipher: Cipher | None
    note: Note
    scalars: dict[str, float]


def stopped_within(network: Cell, epoch: int) -> bool:
    """Whether the network was loaded from a checkpoint that leaves a part of this epoch to do."""
    stored, _ = origins.loaded_into(network)
    position = None if stored is None else stored.note().get("position")
    return position is not None and position["epoch"] == epoch and not position["is_complete"]


class Progress:
    """The epoch under way, the steps done in it, and whether those are all.

    `state` is the callbacks' parameters. An epoch has `length` steps, and `initial_epoch` of them are done.
    """

    is_over = False

    def __init__(
        self,
        state: CallbackParameters,
        scale_manager: object,
        reading: Reading | None,
        length: int,
        initial_epoch: int,
    ) -> None:
        self._state, self._reading, self._length, self._initial_epoch = state, reading, length, initial_epoch
        self._network: Cell = state.train_network
        self.epoch, self.step, self.is_complete, self._steps = initial_epoch, 0, True, initial_epoch * length
        self._helpers, seen = dict[str, object](), Counter[str]()
        for helper in filter(None, [*state.list_callback, scale_manager]):
            seen[kind := type(helper).__name__] += 1
            self._helpers[f"{kind} {seen[kind]}"] = helper
        self._watchers = [each for each in state.list_callback if isinstance(each, Watching)]
        #: Those that had yet to judge the epoch when its checkpoint was made.
        self.behind: list[Watching] = []
        self._generators = draws.generators()
        self._crcs = {path: holders.crc_of(each) for path, each in holders.tensors(self._owners()).items()}
        #: The checkpoints since the last step; None once its callbacks are through.
        self._saves: list[_Save] | None = None
        self._has_begun_epoch = False

    def _owners(self) -> dict[str, object]:
        return holders.cells_of(self._network) | self._helpers

    def _scalars(self) -> dict[str, Parameter]:
        """Learning rates and the like."""
        single = (each for each in self._network.get_parameters() if each.size == 1)
        return {each.name: each for each in single if not each.is_complex()}

    def _scalar_values(self) -> dict[str, float]:
        return {name: each.item() for name, each in self._scalars().items()}

    def _change(self, changes: dict[str, tuple[float, float]]) -> None:
        """Sets each scalar that has the first value to the second."""
        for name, scalar in self._scalars().items():
            if name in changes and scalar.item() == changes[name][0] != changes[name][1]:
                writes.assign(scalar, changes[name][1])

    def _note(self) -> Note:
        owners, state = self._owners(), self._state
        loss = loss_of(state.get("net_outputs")) if self._watchers else None
        position: Position = {
            "epoch": self.epoch,
            "step": self.step,
            "is_complete": self.is_complete,
            "steps": self._steps,
            "last_epoch": state.epoch_num,
            "seeds": (random.get_seed(), random.get_data_seed()),
            "generators": draws.generators(unless=self._generators),
            "data": None if self._reading is None else self._reading.bookmark(),
            "loss": float(loss) if isinstance(loss, SupportsFloat) else None,
            "counters": {
                name: {key: value for key, value in vars(helper).items() if key in keys}
                for name, helper in self._helpers.items()
                for kind, keys in _COUNTERS.items()
                if isinstance(helper, kind)
            },
            "changed": {},
        }
        values = holders.capture(holders.tensors(owners), self._crcs)
        return {"draws": draws.capture(owners), "values": values, "position": position}

    def note_for(self, path: Path, cipher: Cipher | None, saved: object) -> Note:
        note = self._note()
        if self._saves is not None:
            self._saves.append(_Save(path, cipher, note, self._scalar_values()))
        return note

    def begin(self, init_step: int) -> None:
        """Goes to where the arguments say; and on from a checkpoint that was loaded, if it was made there."""
        stored, with_optimizer = origins.loaded_into(self._network)
        origins.mark_trained(self._network, self)
        self._start_after(init_step)
        if stored is not None and "position" in (note := stored.note()):
            position = note["position"]
            is_same_run = with_optimizer and draws.agree_with_seed(note["draws"])
            follows = self._follows(position, init_step, is_same_run)
            if (follows or 0 < init_step == position["steps"]) and self._fits(position):
                self._resume(note, stored.path)
                if not follows:
                    self.epoch, self.behind = self._initial_epoch + (not self.is_complete), []
            elif is_same_run and not init_step:
                self._carry_on(note)
        self._state.initial_step = self._steps or None

    def _start_after(self, init_step: int) -> None:
        self._steps = init_step or self._steps
        if self._reading is not None:
            self._reading.start_after(self._steps, exactly=bool(init_step))
        if init_step % self._length:
            self.epoch, self.step, self.is_complete = self.epoch + 1, init_step % self._length, False

    def _follows(self, position: Position, init_step: int, is_same_run: bool) -> bool:
        """Whether this call asks for the epochs that the saved run had left."""
        done = position["epoch"] - (not position["is_complete"])
        has_same_end = position["last_epoch"] == self._state.epoch_num
        if self._state.get("restored_backup") and has_same_end and done < position["last_epoch"]:
            return True
        if init_step not in (0, position["steps"]):
            return False
        if self._initial_epoch:
            return self._initial_epoch in (done, position["epoch"])
        return not done and bool(init_step or (is_same_run and has_same_end))

    def _fits(self, position: Position) -> bool:
        """The rest of an epoch is of no use in a dataset of another size."""
        data, reading = position["data"], self._reading
        return data is None or reading is None or not data["rows"] or data["size"] == reading.size

    def _resume(self, note: Note, path: Path) -> None:
        position, owners, is_ours = note["position"], self._owners(), draws.is_ours(note["draws"])
        if lost := holders.restore(note["values"], holders.tensors(owners)):
            raise RuntimeError(
                f"The run cannot go on from {str(path)!r}, which does not hold the buffer {lost[0]!r}: it is "
                "too large, or of another size now. Make it a Parameter with requires_grad=False, or save "
                "and load the network's state_dict()."
            )
        self.epoch, self.step, self.is_complete = position["epoch"], position["step"], position["is_complete"]
        self._steps, self._has_begun_epoch = position["steps"], not self.is_complete
        draws.restore(note["draws"], owners)
        if is_ours:
            random.take_over_seeds(*position["seeds"])
        if is_ours or self._has_seeds_of(position):
            draws.set_generators(position["generators"])
        if self._reading is not None and position["data"] is not None:
            self._reading.restore(position["data"], is_ours)
        self._change(position["changed"])
        for name, counters in position["counters"].items():
            if (helper := self._helpers.get(name)) is not None:
                vars(helper).update(counters)
            if isinstance(helper, Watching):
                helper._folder = path.parent
                self.behind += [helper] * (self.is_complete and helper._judged < self.epoch)
        if self._watchers:
            self._state.update(net_outputs=position["loss"], latest_ckpt_file=str(path))

    def _has_seeds_of(self, position: Position) -> bool:
        """Ranks that share a seed draw alike; those without one must not."""
        seed = random.get_seed()
        return seed is not None and [seed, random.get_data_seed()] == list(position["seeds"])

    def _carry_on(self, note: Note) -> None:
        """A run that counts its epochs anew takes the orders of the data that the saved run had not seen."""
        position, reading = note["position"], self._reading
        if [random.get_seed(), random.get_data_seed()] != list(position["seeds"]):
            return
        if is_ours := draws.is_ours(note["draws"]):
            draws.set_generators(position["generators"])
        if reading is not None and (data := position["data"]) is not None and data["size"] == reading.size:
            reading.carry_on(data, is_ours)
        self._change(position["changed"])

    @contextmanager
    def beginning(self, epoch: int) -> Iterator[None]:
        """Around the callbacks at an epoch's start. If they ran before the checkpoint, they count once."""
        if self.is_complete:
            self.epoch, self.step, self.is_complete = epoch, 0, False
        if not self._has_begun_epoch:
            yield
            return
        self._has_begun_epoch, owners = False, self._owners()
        streams, generators, scalars = draws.capture(owners), draws.generators(), self._scalar_values()
        values = holders.capture(dict(holders.kept(owners, Parameter)), {})
        yield
        draws.restore(streams, owners)
        draws.set_generators(generators)
        holders.restore(values, holders.tensors(owners))
        self._change({name: (now, scalars.get(name, now)) for name, now in self._scalar_values().items()})

    def count(self, steps: int) -> None:
        """After a call of the network, and before its callbacks."""
        self.step, self._steps, self._saves = self.step + steps, self._steps + steps, []
        self.is_complete = self.step >= self._length
        if self._reading is not None:
            self._reading.take(steps)
            self.is_complete &= self._state.dataset_sink_mode or not self._reading.step.is_endless

    def end_data(self) -> None:
        """The epoch has no more batches, whatever the dataset's size says."""
        self.is_complete = True
        if self._reading is not None and not self._state.dataset_sink_mode:
            self._reading.end_pass()

    def settle(self) -> None:
        """After the callbacks of a step, and of the epoch that it ends.

        A resumed run does not call them again. So what they drew or set after a checkpoint joins its note.
        """
        saves, self._saves = self._saves, None
        if not saves or any(
            isinstance(each, EarlyStopping) and each.stopped_epoch for each in self._watchers
        ):
            return
        now, scalars = self._note(), self._scalar_values()
        for path, cipher, note, before in saves:
            # A NaN differs from itself, but has not changed.
            changed = {
                name: (old, new) for name, old in before.items() if abs((new := scalars[name]) - old) > 0
            }
            # A watcher that is behind catches up when the run is resumed.
            same = now["position"] | {"counters": note["position"]["counters"]}
            if changed or encoded(now | {"position": same}) != encoded(note):
                amended = now | {"position": now["position"] | {"changed": changed}}
                _background.then(partial(replace_note, path, cipher, encoded(note), encoded(amended)))

    def close(self) -> None:
        origins.mark_trained(self._network, _Ended(self._note()))
