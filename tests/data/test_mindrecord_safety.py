"""MindRecord files give back every row and value that was committed, or an error that says why not."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from data import layouts
from data.layouts import write

from zoospore import dataset, mindrecord
from zoospore._formats.mindrecord import writing
from zoospore._formats.mindrecord.reading import Table
from zoospore.mindrecord import FileReader, FileWriter


def rows(numbers):
    return [{"n": n, "data": bytes([n % 256]) * (n % 7 * 1500)} for n in numbers]


def new(name="set", shards=1, **options):
    writer = FileWriter(name, shards, **options)
    writer.set_page_size(2**15)
    writer.add_schema({"n": {"type": "int32"}, "data": {"type": "bytes"}})
    return writer


def store(writer, numbers):
    writer.write_raw_data(rows(numbers))
    writer.commit()


def assert_holds(numbers, name="set"):
    assert sorted(FileReader(name).get_next(), key=lambda row: row["n"]) == rows(numbers)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("kept_alive", [False, True])
@pytest.mark.parametrize("opened", [FileWriter.open_for_append, lambda name: new(name, overwrite=True)])
def test_rows_without_a_commit_change_nothing(opened, kept_alive, monkeypatch):
    monkeypatch.setattr(writing, "_ENTRIES_HELD", 4)
    store(new(), range(9))
    before, writer = contents(), opened("set")
    for start in (100, 110):
        writer.write_raw_data(rows(range(start, start + 10)))
    assert contents() == before
    if not kept_alive:
        del writer
        assert sorted(os.listdir()) == ["set", "set.db"]
    store(FileWriter.open_for_append("set"), range(9, 12))
    if kept_alive:
        with pytest.raises(RuntimeError, match="another writer has taken"):
            writer.commit()
    assert_holds(range(12))
    assert sorted(os.listdir()) == ["set", "set.db"]


def test_a_file_can_be_rewritten_from_itself_but_not_read_on_afterwards():
    store(new(), range(9))
    writer, stale = new(overwrite=True), dataset.MindDataset("set")
    for row in FileReader("set").get_next():
        writer.write_raw_data(rows([row["n"] + 7]))
    writer.commit()
    assert_holds(range(7, 16))
    with pytest.raises(RuntimeError, match="replaced since it was opened"):
        list(stale.create_dict_iterator(1, output_numpy=True))


def test_a_reader_keeps_its_rows_through_appends_and_a_writer_goes_on_after_its_commit():
    store(writer := new(), range(5))
    reader, waiting = FileReader("set"), FileWriter.open_for_append("set")
    store(writer, range(5, 8))
    store(waiting, range(8, 10))
    waiting.commit()
    assert list(reader.get_next()) == rows(range(5))
    assert_holds(range(10))


@pytest.mark.parametrize(("restored", "count"), [("set1.db", 40), ("set1", 30)], ids=["older", "newer"])
def test_the_header_outranks_an_index_of_another_time(restored, count):
    store(new(shards=2), range(20))
    shutil.copy(restored, "copy")
    store(FileWriter.open_for_append("set0"), range(20, 40))
    os.replace("copy", restored)
    assert_holds(range(count), "set0")
    store(FileWriter.open_for_append("set0"), range(count, 50))
    assert_holds(range(50), "set0")
    assert all(shard.has_its_index for shard in Table("set0").shards)


def test_the_index_of_other_rows_is_noticed():
    store(new(), [1, 2])
    store(new("other"), [2, 1])
    os.replace("other.db", "set.db")
    with pytest.raises(RuntimeError, match="not where its index says"):
        list(FileReader("set").get_next())


def test_shards_of_different_sets_are_not_mixed():
    store(new(shards=3), range(9))
    store(new(shards=2, overwrite=True), range(4))
    assert_holds(range(4), "set1")
    with pytest.raises(RuntimeError, match=r"'set0'.*has been overwritten"):
        FileReader("set2")
    for suffix in ("", ".db"):
        os.replace(f"set2{suffix}", f"moved{suffix}")
    with pytest.raises(RuntimeError, match="has been renamed"):
        FileReader("moved")


def test_a_call_that_fails_writes_none_of_its_rows(monkeypatch):
    writer, real = new(shards=2), writing._Output.write
    writer.write_raw_data(rows(range(6)))
    with pytest.raises(ValueError, match=r"Row 1 of these 2.*lacks the field 'data'"):
        writer.write_raw_data([*rows([50]), {"n": 1}])
    with pytest.raises(RuntimeError, match=r"Row 1.*set_page_size"):
        writer.write_raw_data([*rows([50]), {"n": 1, "data": bytes(2**15)}])

    def full_disk(output, encoded):
        real(output, encoded)
        if output.path.name == "set1":
            raise OSError("No space left on device")

    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(writing._Output, "write", full_disk)
        writer.write_raw_data(rows(range(50, 80)))
    store(writer, range(6, 20))
    assert_holds(range(20), "set0")
    assert all(shard.has_its_index for shard in Table("set0").shards)


def stored(kind, value):
    writer = FileWriter("one", overwrite=True)
    writer.add_schema({"a": {"type": kind[:-2], "shape": [-1]} if kind.endswith("[]") else {"type": kind}})
    writer.write_raw_data([{"a": value}])
    writer.commit()
    return np.asarray(next(FileReader("one").get_next())["a"]).tolist()


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("int32[]", np.array([1, -(2**31) - 1])),
        ("int32[]", np.uint32([2**31])),
        ("int64[]", np.uint64([2**63])),
        ("int64[]", [2**70]),
        ("int64[]", [0.5]),
        ("int64[]", [np.nan]),
        ("int32[]", ["12"]),
        ("float32[]", [1e39]),
        ("float32[]", [2**24 + 1]),
        ("float32[]", [None]),
        ("float64[]", [2**53 + 1]),
        ("float64[]", [1j]),
        ("int32", 2**31),
        ("int32", np.int64(2**40)),
        ("int64", np.array(2**63, np.uint64)),
        ("int64", 1.5),
        ("int64", [1, 2]),
        ("float32", -1e39),
        ("float64", 2**53 + 1),
        ("string", b"a"),
        ("bytes", np.array([b"a"], object)),
        ("bytes", np.array("a")),
    ],
)
def test_a_value_that_would_change_is_refused(kind, value):
    with pytest.raises(ValueError, match=r"Row 0 .* its 'a' is no"):
        stored(kind, value)


@pytest.mark.parametrize(
    ("kind", "value", "wanted"),
    [
        ("int32[]", np.array([2**31 - 1, -(2**31)]), [2**31 - 1, -(2**31)]),
        ("int32[]", [], []),
        ("int64[]", np.array([2.0, True], object), [2, 1]),
        ("float32[]", [0.1, -np.inf, 3], [float(np.float32(0.1)), -np.inf, 3]),
        ("int32", np.True_, 1),
        ("int64", -(2**63), -(2**63)),
        ("float32", 0.1, 0.1),
        ("float64", np.float16(0.5), 0.5),
    ],
)
def test_a_value_that_fits_is_kept(kind, value, wanted):
    assert stored(kind, value) == wanted


def test_save_alters_nothing():
    values = [b"", b"ab\0", b"c"]
    dataset.GeneratorDataset([(value,) for value in values], ["a"], shuffle=False).save("bytes")
    assert [row["a"] for row in FileReader("bytes").get_next()] == values
    with pytest.raises(ValueError, match=str(2**63)):
        dataset.NumpySlicesDataset({"a": np.uint64([1, 2**63])}).save("large")
    assert not Path("large").exists()


def test_a_csv_field_that_only_looks_like_a_number_stays_text():
    lines = ["id,code,hash,x", f"{2**64 + 1},1_2,1e999,inf", "3,4,5,1e3"]
    mindrecord.CsvToMR(write("a.csv", "\n".join(lines)), "csv").transform()
    assert next(FileReader("csv").get_next()) == {
        "id": str(2**64 + 1),
        "code": "1_2",
        "hash": "1e999",
        "x": np.inf,
    }


def test_converters_drop_nothing():
    source, one = write("a.tfrecord", layouts.example(1)), SimpleNamespace(shape=[], dtype="int64")
    with pytest.raises(RuntimeError, match="'ids' has no shape, but a record has 4 values"):
        mindrecord.TFRecordToMR(source, "tf", {"ids": one}).transform()
    with pytest.raises(ValueError, match="differ only"):
        mindrecord.TFRecordToMR(source, "tf", {"a/b": one, "a_b": one})
    for name in ("a.JPEG", "more/b.jpg"):
        write(f"net/sea lion/{name}", layouts.picture())
    with pytest.raises(RuntimeError, match="'sea lion' has to have one label"):
        mindrecord.ImageNetToMR(write("map.txt", "sea lion 7\nsea lion 8\n"), "net", "images").transform()
    mindrecord.ImageNetToMR(write("map.txt", "sea lion 7\n"), "net", "images").transform()
    assert [row["label"] for row in FileReader("images").get_next()] == [7, 7]
