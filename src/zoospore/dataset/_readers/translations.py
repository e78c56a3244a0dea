"""Parallel corpora: the columns "text" and "translation", from a file for each language."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._engine.rows import as_row
from zoospore.dataset._readers import files, markup
from zoospore.dataset._readers.base import Reading, StreamedDataset
from zoospore.dataset._readers.files import PathLike
from zoospore.dataset._samplers import Shuffle

_ABOUT_A_TALK = re.compile(r"</?(url|keywords|talkid|description|reviewer|translator|title|speaker|doc)\b")
_EVALUATION_SETS = ("dev2010", "tst2010", "tst2011", "tst2012", "tst2013", "tst2014")


class _Parallel(StreamedDataset):
    def __init__(
        self, pairs: Mapping[Path, Path], sentences: Callable[[Path], Iterator[str]], reading: Reading
    ) -> None:
        targets = {files.in_any_case(source): files.in_any_case(target) for source, target in pairs.items()}

        def records(path: Path) -> Iterator[tuple[str, str]]:
            return files.aligned(path, targets[path], sentences)

        # A translation without its source is an error, not a part that was never downloaded.
        files.present(self, list(targets))
        paths = [source for source, target in targets.items() if source.exists() or target.exists()]
        super().__init__(["text", "translation"], paths, records, as_row, reading)


def _languages(owner: object, pair: Sequence[str], known: Sequence[str]) -> list[str]:
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(f"For '{type(owner).__name__}', expected two languages, but got {pair!r}.")
    return [files.choice(owner, "language_pair", language, known) for language in pair]


class Multi30kDataset(_Parallel):
    """Captions in English and German."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        language_pair: Sequence[str] | None = None,
        num_samples: int | None = None,
        num_parallel_workers: int | None = None,
        shuffle: bool | Shuffle | None = None,
        num_shards: int | None = None,
        shard_id: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        source, target = _languages(self, language_pair or ("en", "de"), ("en", "de"))
        stems = {"test": "mmt16_task1_test/test", "train": "training/train", "valid": "validation/val"}
        root = files.folder(self, dataset_dir)
        pairs = {
            root / f"{stems[part]}.{source}": root / f"{stems[part]}.{target}"
            for part in files.parts(self, usage, *stems)
        }
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(pairs, lambda path: files.lines(path, keep_empty=True), reading)


def _talk_sentences(path: Path) -> Iterator[str]:
    if path.suffix.lower() == ".xml":
        with files.named(path):
            return iter([markup.text_of(segment) for segment in markup.parse(path)[0].iter("seg")])
    lines = map(str.strip, files.lines(path, keep_empty=True))
    return (line for line in lines if not _ABOUT_A_TALK.match(line))


def _talk_files(
    folder: Path, languages: list[str], parts: list[str], sets: Mapping[str, str]
) -> dict[Path, Path]:
    source, target = languages
    names = {part: f"{name}.{source}-{target}.{{}}.xml" for part, name in sets.items()}
    names["train"] = f"train.tags.{source}-{target}.{{}}"
    return {folder / names[part].format(source): folder / names[part].format(target) for part in parts}


class IWSLT2016Dataset(_Parallel):
    """Talks in English and Arabic, Czech, French or German."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        language_pair: Sequence[str] | None = None,
        valid_set: str | None = None,
        test_set: str | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        source, target = languages = _languages(
            self, language_pair or ("de", "en"), ("ar", "cs", "de", "en", "fr")
        )
        chosen = {"valid": valid_set or "tst2013", "test": test_set or "tst2014"}
        sets = {
            part: f"IWSLT16.TED.{files.choice(self, f'{part}_set', name, _EVALUATION_SETS)}"
            for part, name in chosen.items()
        }
        folder = files.folder(self, dataset_dir, "texts", source, target, f"{source}-{target}")
        pairs = _talk_files(folder, languages, files.parts(self, usage, "train", "valid", "test"), sets)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(pairs, _talk_sentences, reading)


class IWSLT2017Dataset(_Parallel):
    """Talks in two of Dutch, English, German, Italian and Romanian."""

    def __init__(
        self,
        dataset_dir: PathLike,
        usage: str | None = None,
        language_pair: Sequence[str] | None = None,
        num_samples: int | None = None,
        shuffle: bool | Shuffle = Shuffle.GLOBAL,
        num_shards: int | None = None,
        shard_id: int | None = None,
        num_parallel_workers: int | None = None,
        cache: DatasetCache | None = None,
    ) -> None:
        languages = _languages(self, language_pair or ("de", "en"), ("de", "en", "it", "nl", "ro"))
        sets = {"valid": "IWSLT17.TED.dev2010", "test": "IWSLT17.TED.tst2010"}
        root = files.folder(self, dataset_dir)
        # The archive has the folder texts, which the manual leaves out.
        root = files.present(self, [root / "texts", root])[0]
        folder = files.folder(self, root, "DeEnItNlRo", "DeEnItNlRo", "DeEnItNlRo-DeEnItNlRo")
        pairs = _talk_files(folder, languages, files.parts(self, usage, "train", "valid", "test"), sets)
        reading = Reading(num_samples, num_parallel_workers, shuffle, num_shards, shard_id, cache=cache)
        super().__init__(pairs, _talk_sentences, reading)
