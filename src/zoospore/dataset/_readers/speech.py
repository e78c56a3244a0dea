"""Recordings. Each row starts with "waveform" (channels, samples; float32 in [-1, 1]) and "sample_rate"."""

import io
import re
import struct
import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoospore._formats.records import Damaged
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._engine.rows import Row, as_row
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import MappableDataset, Reading
from zoospore.dataset._readers.files import PathLike

Sound = tuple[NDArray[Any], int]
_FULL_SCALE = {"uint8": 127, "int16": 2**15 - 1, "int32": 2**31 - 1}
_SPHERE_HEADER = 1024
#: What writes a WAV file to a pipe cannot know its length, and declares at least this.
_UNKNOWN_LENGTH = 0x7FFF0000


def _scaled(samples: NDArray[Any]) -> NDArray[np.float32]:
    centred = samples.astype(np.float32) - 128 * (samples.dtype == np.uint8)
    return np.atleast_2d(centred.T / np.float32(_FULL_SCALE.get(samples.dtype.name, 1))).astype(np.float32)


def _check_whole(content: bytes) -> None:
    """SciPy gives the samples that are left of a file that was cut, and only warns."""
    at = 12
    while content.startswith(b"RIFF") and at + 8 <= len(content):
        kind, size = struct.unpack_from("<4sI", content, at)
        at += 8
        if kind == b"data":
            if len(content) - at < size < _UNKNOWN_LENGTH:
                raise Damaged(f"it is truncated: it has {len(content) - at} of {size} bytes of samples")
            return
        at += size + size % 2


def _wave(path: PathLike) -> Sound:
    from scipy.io import wavfile

    with files.named(path), warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
        _check_whole(content := Path(path).read_bytes())
        try:
            rate, samples = wavfile.read(io.BytesIO(content))
        except (UnboundLocalError, ZeroDivisionError, struct.error):
            raise Damaged("it is truncated or damaged") from None
    return _scaled(samples), rate


def _sphere(path: Path, start: float, end: float) -> Sound:
    """The seconds from `start` to `end` of a NIST SPHERE file."""
    with files.named(path), path.open("rb") as file:
        header = dict(re.findall(r"(\w+) -\w+ (\S+)", file.read(_SPHERE_HEADER).decode("latin-1")))
        expected = {"sample_coding": "pcm", "channel_count": "1", "sample_n_bytes": "2"}
        if any(header.get(key, value) != value for key, value in expected.items()):
            raise Damaged("it is not plain 16-bit PCM with one channel")
        if (count := (path.stat().st_size - _SPHERE_HEADER) // 2) < int(header.get("sample_count", 0)):
            raise Damaged(f"it is truncated: it has {count} of {header['sample_count']} samples")
        rate, order = int(header["sample_rate"]), ">" if header.get("sample_byte_format") == "10" else "<"
        first, last = int(start * rate), min(int(end * rate), count)
        return _scaled(np.fromfile(file, f"{order}i2", max(last - first, 0), offset=2 * first)), rate


class _Recordings(MappableDataset):
    """An entry is a WAV file or a function that gives a sound, and then the values of `columns`."""

    def __init__(
        self, columns: Sequence[str], entries: Sequence[tuple[Any, ...]], rate_type: type, reading: Reading
    ) -> None:
        def fetch(at: int) -> Row:
            source, *values = entries[at]
            waveform, rate = source() if callable(source) else _wave(source)
            return as_row((waveform, rate_type(rate), *values))

        super().__init__(["waveform", "sample_rate", *columns], len(entries), fetch, reading)


def _waves(folder: Path) -> list[Path]:
    return list(map(Path, files.files_of_class(folder, [".wav"])))


class YesNoDataset(_Recordings):
    """With "label": the eight words, 1 for yes and 0 for no, that a file's name lists."""

    def __init__(
        self,
        dataset_dir: PathLike,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        entries = []
        for path in map(Path, files.files_in(files.folder(self, dataset_dir), [".wav"])):
            with files.named(path):
                entries.append((path, np.array(path.stem.split("_"), np.int32)))
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["label"], entries, np.int32, reading)


class SpeechCommandsDataset(_Recordings):
    """With "label", "speaker_id" and "utterance_number". Two lists name the files to test and validate on."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root, lists = (
            files.folder(self, dataset_dir),
            {"test": "testing_list.txt", "valid": "validation_list.txt"},
        )
        folders = [folder for folder in files.folders_in(root) if folder.name != "_background_noise_"]
        paths = [path for folder in folders for path in _waves(folder)]
        if files.choice(self, "usage", usage or "all", ("train", *lists, "all")) != "all":
            names = [name for part, name in lists.items() if usage in (part, "train")]
            listed = {root / line.replace("\\", "/") for name in names for line in files.names(root / name)}
            paths = [path for path in paths if path not in listed] if usage == "train" else sorted(listed)
        entries = []
        for path in paths:
            speaker, _, number = path.stem.partition("_nohash_")
            with files.named(path):
                if not number.isdigit():
                    raise Damaged("its name is not of the form speaker_nohash_0.wav")
                entries.append((path, path.parent.name, speaker, np.int32(number)))
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["label", "speaker_id", "utterance_number"], entries, np.int32, reading)


class LJSpeechDataset(_Recordings):
    """With "transcription" and "normalized_transcription", from metadata.csv."""

    def __init__(
        self,
        dataset_dir: PathLike,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        listing = files.file(self, dataset_dir, "metadata.csv")
        with files.named(listing):
            rows = (line.split("|") for line in files.lines(listing) if line.strip())
            entries = [(Path(dataset_dir, "wavs", f"{name}.wav"), text, plain) for name, text, plain in rows]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["transcription", "normalized_transcription"], entries, np.int32, reading)


class CMUArcticDataset(_Recordings):
    """With "transcript" and "utterance_id", for the speaker `name`: by default "aew"."""

    def __init__(
        self,
        dataset_dir: PathLike,
        name: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        root = files.folder(self, dataset_dir, f"cmu_us_{name or 'aew'}_arctic")
        listing, entries = root / "etc" / "txt.done.data", []
        with files.named(listing):
            for line in files.names(listing):
                if not (found := re.fullmatch(r'\(\s*(\S+)\s+"(.*)"\s*\)?', line)):
                    raise Damaged(f'expected ( name "transcript" ), but found {line!r}')
                entries.append((root / "wav" / f"{found[1]}.wav", found[2], found[1].partition("_")[2]))
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["transcript", "utterance_id"], entries, np.uint32, reading)


class GTZANDataset(_Recordings):
    """With "label", the genre. The files do not say how to split them, so `usage` can only be "all"."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        if files.choice(self, "usage", usage or "all", ("train", "valid", "test", "all")) != "all":
            raise NotImplementedError(
                f"For 'GTZANDataset', zoospore does not offer usage={usage!r}. Call split()."
            )
        folders = files.folders_in(files.folder(self, dataset_dir))
        entries = [(path, folder.name) for folder in folders for path in _waves(folder)]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["label"], entries, np.uint32, reading)


class LibriTTSDataset(_Recordings):
    """With "original_text", "normalized_text", "speaker_id", "chapter_id" and "utterance_id"."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        names = "dev-clean dev-other test-clean test-other train-clean-100 train-clean-360 train-other-500"
        root, entries = files.folder(self, dataset_dir), []
        for part in files.present(self, [root / part for part in files.parts(self, usage, *names.split())]):
            for listing in map(Path, files.files_below(part, [".trans.tsv"])):
                with files.named(listing):
                    for line in filter(str.strip, files.lines(listing)):
                        name, text, plain = line.split("\t")
                        speaker, chapter = map(np.uint32, name.split("_")[:2])
                        entries.append(
                            (listing.with_name(f"{name}.wav"), text, plain, speaker, chapter, name)
                        )
        columns = ["original_text", "normalized_text", "speaker_id", "chapter_id", "utterance_id"]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(columns, entries, np.uint32, reading)


class TedliumDataset(_Recordings):
    """With "transcript", "talk_id", "speaker_id" and "identifier", for each segment in the STM files."""

    def __init__(
        self,
        dataset_dir: PathLike,
        release: str,
        usage: str | None = None,
        extensions: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        releases = {
            "release1": "TEDLIUM_release1",
            "release2": "TEDLIUM_release2",
            "release3": "TEDLIUM_release-3",
        }
        root = files.folder(self, dataset_dir)
        root = files.present(
            self,
            [
                root / releases[files.choice(self, "release", release, releases)],
                root / f"TEDLIUM_{release}",
                root,
            ],
        )[0]
        suffix = files.choice(self, "extensions", extensions or ".sph", [".sph"])
        parts = files.parts(self, usage, *(["data"] if release == "release3" else ["dev", "test", "train"]))
        entries = []
        for part in files.present(self, [root / part for part in parts]):
            for listing in files.files_in(part / "stm", [".stm"]):
                with files.named(listing):
                    for talk, _, speaker, start, end, kind, *words in files.words(listing):
                        sound = partial(_sphere, part / "sph" / f"{talk}{suffix}", float(start), float(end))
                        entries.append((sound, " ".join(words), talk, speaker, kind))
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["transcript", "talk_id", "speaker_id", "identifier"], entries, np.int32, reading)
