"""Published corpora of text for classification, tagging and language models."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from zoospore._formats.records import Damaged
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._engine.rows import Row, as_row
from zoospore.dataset._readers import files
from zoospore.dataset._readers.base import MappableDataset, Reading, StreamedDataset
from zoospore.dataset._readers.files import PathLike
from zoospore.dataset._readers.text import csv_records
from zoospore.dataset._samplers import Shuffle


def _part_files(owner: object, root: PathLike, usage: str | None, template: str, *parts: str) -> list[Path]:
    folder = files.folder(owner, root)
    return files.present(
        owner, [folder / template.format(part) for part in files.parts(owner, usage, *parts)]
    )


class _CsvCorpus(StreamedDataset):
    _COLUMNS: tuple[str, ...]
    _PARTS = ("test", "train")

    def _open(self, root: PathLike, usage: str | None, reading: Reading) -> None:
        paths = _part_files(self, root, usage, "{}.csv", *self._PARTS)
        super().__init__(self._COLUMNS, paths, csv_records([""] * len(self._COLUMNS)), as_row, reading)


class AGNewsDataset(_CsvCorpus):
    """The strings "index", "title" and "description", from train.csv and test.csv."""

    _COLUMNS: tuple[str, ...] = ("index", "title", "description")

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        self._open(
            dataset_dir,
            usage,
            Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache),
        )


class AmazonReviewDataset(AGNewsDataset):
    """The strings "label", "title" and "content", from train.csv and test.csv."""

    _COLUMNS = ("label", "title", "content")


class DBpediaDataset(AGNewsDataset):
    """The strings "class", "title" and "content", from train.csv and test.csv."""

    _COLUMNS = ("class", "title", "content")


class YahooAnswersDataset(AGNewsDataset):
    """The strings "class", "title", "content" and "answer", from train.csv and test.csv."""

    _COLUMNS = ("class", "title", "content", "answer")


class SogouNewsDataset(_CsvCorpus):
    """The strings "index", "title" and "content", from train.csv and test.csv."""

    _COLUMNS: tuple[str, ...] = ("index", "title", "content")
    _PARTS = ("train", "test")

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        self._open(
            dataset_dir,
            usage,
            Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache),
        )


class YelpReviewDataset(SogouNewsDataset):
    """The strings "label" and "text", from train.csv and test.csv."""

    _COLUMNS = ("label", "text")


class SST2Dataset(StreamedDataset):
    """The strings "sentence" and, but for `usage="test"`, "label"; from train.tsv, dev.tsv or test.tsv."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        usage = files.choice(self, "usage", usage or "train", ("train", "dev", "test"))
        header = ["index", "sentence"] if usage == "test" else ["sentence", "label"]
        kept = slice(usage == "test", None)
        paths, records = (
            _part_files(self, dataset_dir, usage, "{}.tsv", usage),
            csv_records(["", ""], "\t", header),
        )
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(header[kept], paths, records, lambda row: as_row(row[kept]), reading)


class PennTreebankDataset(StreamedDataset):
    """The column "text", with the lines of ptb.train.txt and its companions."""

    _TEMPLATE = "ptb.{}.txt"

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        paths = _part_files(self, dataset_dir, usage, self._TEMPLATE, "test", "train", "valid")
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(["text"], paths, files.lines, as_row, reading)


class WikiTextDataset(PennTreebankDataset):
    """The column "text", with the lines of wiki.train.tokens and its companions."""

    _TEMPLATE = "wiki.{}.tokens"


class EnWik9Dataset(StreamedDataset):
    """The column "text", with every line of the file enwik9, even the empty ones."""

    def __init__(
        self,
        dataset_dir: PathLike,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = True,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        paths = _part_files(self, dataset_dir, None, "{}", "enwik9")
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(["text"], paths, lambda path: files.lines(path, keep_empty=True), as_row, reading)


def _tagged(line: str) -> list[str]:
    """Not `split()`, since a word may be a wide space, or hold a plain one if tabs part the fields."""
    return [
        word for field in line.split("\t" if "\t" in line.strip() else " ") if (word := field.strip(" \t"))
    ]


def _sentences(path: Path) -> Iterator[tuple[list[str], ...]]:
    """Words with two tags each, one on a line. An empty line ends a sentence."""
    for filled, group in itertools.groupby(map(_tagged, files.lines(path, keep_empty=True)), bool):
        if filled:
            entries = list(group)
            with files.named(path):
                if odd := [entry for entry in entries if len(entry) != 3]:
                    raise Damaged(f"expected a word and two tags, but found {odd[0]}")
            yield tuple(map(list, zip(*entries, strict=True)))


class CoNLL2000Dataset(StreamedDataset):
    """For each sentence, the vectors of strings "word", "pos_tag" and "chunk_tag"."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        paths = _part_files(self, dataset_dir, usage, "{}.txt", "test", "train")
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(["word", "pos_tag", "chunk_tag"], paths, _sentences, as_row, reading)


class UDPOSDataset(StreamedDataset):
    """For each sentence, the vectors of strings "word", "universal" and "stanford"."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        parts = [part.replace("valid", "dev") for part in files.parts(self, usage, "valid", "test", "train")]
        paths = _part_files(self, dataset_dir, None, "en-ud-tag.v2.{}.txt", *parts)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(["word", "universal", "stanford"], paths, _sentences, as_row, reading)


class IMDBDataset(MappableDataset):
    """The columns "text" and "label": 0 for the reviews in a folder neg, 1 for those in pos."""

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
        parts = _part_files(self, dataset_dir, usage, "{}", "train", "test")
        reviews = [
            (path, label)
            for part in parts
            for name, label in (("pos", 1), ("neg", 0))
            for path in files.files_of_class(files.in_any_case(part / name))
        ]

        def fetch(at: int) -> Row:
            path, label = reviews[at]
            return as_row(("\n".join(files.lines(path, keep_empty=True)).strip("\n"), np.int32(label)))

        labels = [label for _, label in reviews]
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, sampler, cache)
        super().__init__(["text", "label"], len(reviews), fetch, reading, labels)


def _questions(path: Path) -> Iterator[Row]:
    with files.named(path):
        for paragraph in (each for article in files.json_in(path)["data"] for each in article["paragraphs"]):
            for asked in paragraph["qas"]:
                answers = asked["answers"] or [{"text": "", "answer_start": -1}]
                starts = np.array([answer["answer_start"] for answer in answers], np.int32).view(np.uint32)
                yield paragraph["context"], asked["question"], [answer["text"] for answer in answers], starts


class SQuADDataset(StreamedDataset):
    """For each question: "context", "question", and the vectors "text" and "answer_start" of its answers."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        names = [
            f"{part}-v{version}"
            for part in files.parts(self, usage, "dev", "train")
            for version in (1.1, 2.0)
        ]
        paths = _part_files(self, dataset_dir, None, "{}.json", *names)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(["context", "question", "text", "answer_start"], paths, _questions, as_row, reading)
