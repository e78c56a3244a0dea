"""Each reader gives the rows that real MindSpore gave for the same files."""

import json
import os
from pathlib import Path

import pytest
from data import layouts
from data.layouts import write
from data.reading import column, table
from helpers import FIXTURES, run_python

from zoospore import dataset
from zoospore.dataset._readers import files

RECORDED = json.loads((FIXTURES / "readers.json").read_text())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("layouts"))
        layouts.build()
    return folder


@pytest.mark.parametrize("case", layouts.CASES, ids=layouts.label)
def test_reader(case, built, monkeypatch):
    monkeypatch.chdir(built)
    assert layouts.summary(dataset, case) == RECORDED[layouts.label(case)]


@pytest.mark.peer
def test_the_recording_is_mindspores():
    done = run_python(layouts.__file__, "found.json", python=os.environ["MINDSPORE_PYTHON"])
    assert json.loads(Path("found.json").read_text()) == RECORDED, done.stderr


def test_tedlium_gives_the_segment_of_each_line(built):
    (row,) = table(dataset.TedliumDataset(built / "ted", "release1"))
    assert [round(sample * 32767) for sample in row["waveform"][0]] == list(range(25, 50))
    assert (row["sample_rate"], row["transcript"], row["speaker_id"]) == (100, "good day", "Bo")


def test_a_hidden_column_shows_once_renamed(built):
    data = dataset.VOCDataset(built / "voc", extra_metadata=True).rename("_meta-filename", "name")
    assert column(data, 2) == ["1"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_as_people_save_it(encoding, ending):
    write("a.csv", ending.join(["n,s", "", "1,ü", ",", "2,", ""]).encode(encoding))
    rows = table(dataset.CSVDataset("a.csv", column_defaults=[0, "none"], shuffle=False))
    assert rows == [{"n": 1, "s": "ü"}, {"n": 0, "s": ""}, {"n": 2, "s": ""}]
    assert column(dataset.TextFileDataset("*.csv", shuffle=False)) == ["n,s", "1,ü", ",", "2,"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n3\n", "line 3: it has 1 fields"),
        ("a,b\n1,x\n", "line 2: .*'x'"),
        ("a,b\n1,99999999999\n", "line 2: '99999999999' is no whole number that fits int32"),
        ("a,b\n1,1.5\n", "line 2: '1.5' is no whole number"),
        ("a,b\n1,1_0\n", "line 2: '1_0' is not a number"),
        ('a,b\n1,"2\n', "end of data"),
        ("a;b\n1;2\n", "field_delim"),
        (b"a,b\n\xfc,1\n", "not UTF-8"),
        ("a,b\n" + "1" * 200, "longer than"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_table_is_named(content, cause, monkeypatch):
    monkeypatch.setattr(files, "LONGEST_LINE", 100)
    with pytest.raises(RuntimeError, match=f"bad.csv.*{cause}"):
        table(dataset.CSVDataset(write("bad.csv", content), column_defaults=[0, 0]))


@pytest.mark.parametrize(
    ("reader", "content", "cause"),
    [
        (dataset.CLUEDataset, "[" * 10**5, "nested too deeply"),
        (dataset.CLUEDataset, "\n{}", "line 2: it lacks 'label'"),
        (dataset.ManifestDataset, "{", "line 1"),
        (dataset.TFRecordDataset, layouts.example(1)[:-6], "truncated"),
        (dataset.TFRecordDataset, "a line of plain text", "no TFRecord"),
        (dataset.MindDataset, "a line of plain text", "no header"),
    ],
    ids=lambda value: value[:8] if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(reader, content, cause):
    with pytest.raises(RuntimeError, match=f"bad.file.*{cause}"):
        table(reader(write("bad.file", content)))


def test_shuffled_shards_of_text_cover_it_in_a_small_buffer(monkeypatch):
    monkeypatch.setattr("zoospore.dataset._engine.sources.SHUFFLE_BYTES", 200)
    names = [write(f"{at}.txt", "".join(f"{at}{line}\n" for line in range(at + 4))) for at in range(3)]
    shards = [column(dataset.TextFileDataset(names, num_shards=3, shard_id=at)) for at in range(3)]
    assert [len(shard) for shard in shards] == [5] * 3 and len({*shards[0], *shards[1], *shards[2]}) == 15


def test_line_reader():
    reader = dataset.utils.LineReader(write("a.txt", "\ufeffone\r\n\nthree"))
    assert [reader.readline(at + 1) for at in range(reader.len())] == ["one", "", "three"]
