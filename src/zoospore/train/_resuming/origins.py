"""Which run a Parameter's value comes from. That is how a note finds its way into a file, and out again."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from torch.utils.weak import WeakIdKeyDictionary

from zoospore._cell.cell import Cell
from zoospore._eager.tensor.parameter import Parameter
from zoospore._formats.encryption import Cipher
from zoospore.train._matching import weight_of
from zoospore.train._resuming import draws, holders
from zoospore.train._resuming.notes import Note, decoded


class Stored(NamedTuple):
    """A file and its note."""

    path: Path
    text: str

    def note(self) -> Note:
        return decoded(self.text)


class Run(Protocol):
    is_over: bool

    def note_for(self, path: Path, cipher: Cipher | None, saved: object) -> Note:
        """What goes into a checkpoint of `saved` that is written now."""


#: By Parameter: of one in a loaded dict; of one in a network that was loaded; of one that a Model trains.
_read, _loaded, _trained = WeakIdKeyDictionary(), WeakIdKeyDictionary(), WeakIdKeyDictionary()


def _optimizer_state(names: Iterable[str]) -> set[str]:
    """Those of the names that are an optimizer's: its counter, or what it keeps for one of the others."""
    known = set(names)
    return {name for name in known if name.rpartition(".")[2] == "global_step" or weight_of(name) in known}


def _loaded_with_optimizer(parameters: Sequence[Parameter]) -> Stored | None:
    names = _optimizer_state(each.name for each in parameters)
    return _commonest(_loaded.get(each) for each in parameters if each.name in names)


def _commonest(stored: Iterable[Stored | None]) -> Stored | None:
    return next((each for each, _ in Counter(stored).most_common() if each is not None), None)


def note_to_save(
    path: Path, cipher: Cipher | None, saved: object, values: Sequence[tuple[str, object]]
) -> Note | None:
    """None for plain weights, which belong to no run."""
    parameters = [value for _, value in values if isinstance(value, Parameter)]
    if (stored := _commonest(map(_read.get, parameters))) is not None:
        return stored.note()
    run: Run | None = next(filter(None, map(_trained.get, parameters)), None)
    if run is not None:
        return run.note_for(path, cipher, saved)
    if not _optimizer_state(name for name, _ in values):
        return None
    # The program runs the loop itself.
    owners = holders.cells_of(saved)
    counters = dict(holders.kept(owners, Parameter))
    return {"draws": draws.capture(owners), "values": holders.capture(counters, {})}


def mark_read(values: Iterable[object], stored: Stored) -> None:
    if stored.text:
        _read.update({value: stored for value in values if isinstance(value, Parameter)})


def mark_trained(network: Cell, run: Run) -> None:
    for parameter in network.get_parameters():
        _trained[parameter] = run
        _read.pop(parameter, None)
        _loaded.pop(parameter, None)


def mark_loaded(network: Cell, pairs: Sequence[tuple[Parameter, object]]) -> None:
    """With an optimizer's state the random streams go on too, unless the program has set another seed."""
    for parameter, value in pairs:
        if parameter in _trained and _trained[parameter].is_over:
            del _trained[parameter]
        _loaded[parameter] = _read.get(value)
    stored = _loaded_with_optimizer([parameter for parameter, _ in pairs])
    if stored is not None and draws.agree_with_seed((note := stored.note())["draws"]):
        owners = holders.cells_of(network)
        draws.restore(note["draws"], owners)
        holders.restore(note["values"], holders.tensors(owners))


def loaded_into(network: Cell) -> tuple[Stored | None, bool]:
    """The file that was loaded into the network since it last trained, and whether into its optimizer."""
    parameters = list(network.get_parameters())
    if (stored := _loaded_with_optimizer(parameters)) is not None:
        return stored, True
    return _commonest(_loaded.get(each) for each in parameters if each.requires_grad), False
