"""MindRecord files."""

import io
import json
import os
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from data import layouts, records
from data.layouts import noise, write
from data.reading import column, table
from helpers import ROOT, run_python
from PIL import Image

from zoospore import dataset, mindrecord
from zoospore._formats.mindrecord.reading import Table


def rows_of(name):
    return list(mindrecord.FileReader(name).get_next())


@pytest.mark.parametrize("name", records.SCHEMAS)
def test_round_trip(name):
    records.write(mindrecord, name)
    assert records.read(mindrecord, dataset, name) == [records.expected(name)] * 2
    records.append(mindrecord, name)
    assert records.read(mindrecord, dataset, name) == [records.expected(name, 20)] * 2


def on_peer(statement):
    start = (
        "from mindspore import dataset, mindrecord\nfrom data import records\nfor name in records.SCHEMAS: "
    )
    script = write("peer.py", start + statement)
    done = run_python(script, python=os.environ["MINDSPORE_PYTHON"], PYTHONPATH=str(ROOT / "tests"))
    assert done.returncode == 0, done.stderr


@pytest.mark.peer
def test_mindspore_reads_and_extends_our_files():
    for name in records.SCHEMAS:
        records.write(mindrecord, name)
    on_peer(
        "assert records.read(mindrecord, dataset, name) == [records.expected(name)] * 2"
        "; records.append(mindrecord, name)"
    )
    for name in records.SCHEMAS:
        assert records.read(mindrecord, dataset, name) == [records.expected(name, 20)] * 2


@pytest.mark.peer
def test_we_read_and_extend_mindspores_files():
    on_peer("records.write(mindrecord, name)")
    for name in records.SCHEMAS:
        assert records.read(mindrecord, dataset, name) == [records.expected(name)] * 2
        records.append(mindrecord, name)
    on_peer("assert records.read(mindrecord, dataset, name) == [records.expected(name, 20)] * 2")


@pytest.mark.peer
def test_an_older_index_of_mindspores_is_made_anew():
    on_peer(
        "import shutil; records.write(mindrecord, name); shutil.copy(f'{name}0.db', f'{name}.older')"
        "; records.append(mindrecord, name); records.append(mindrecord, name)"
    )
    wanted = {name: records.read(mindrecord, dataset, name) for name in records.SCHEMAS}
    for name in records.SCHEMAS:
        assert all(shard.has_its_index for shard in Table(f"{name}0").shards)
        os.replace(f"{name}.older", f"{name}0.db")
        assert records.read(mindrecord, dataset, name) == wanted[name]
        records.append(mindrecord, name)
    on_peer("assert len(set(records.read(mindrecord, dataset, name)[1])) == 20")


def test_pages_padding_and_classes():
    records.write(mindrecord, "scalars")
    page = mindrecord.MindPage("scalars0")
    page.category_field = "label"
    assert json.loads(page.read_category_info())["categories"][0] == {"count": 6, "id": 0, "name": "-1"}
    assert [row["label"] for row in page.read_at_page_by_id(2, 1, 4)] == [1, 1]
    padding = {
        "padded_sample": {"label": 9},
        "num_padded": 2,
        "num_shards": 4,
        "shard_id": 3,
        "shuffle": False,
    }
    assert column(dataset.MindDataset("scalars0", ["label"], **padding))[-1] == 9
    assert column(dataset.MindDataset("scalars0", ["label"], sampler=dataset.PKSampler(1))) == [-1, 0, 1]
    assert len(dataset.MindDataset(["scalars0"])) == 9


def test_images_in_a_record_can_be_decoded():
    writer = mindrecord.FileWriter("images")
    writer.add_schema({"image": {"type": "bytes"}})
    writer.write_raw_data([{"image": layouts.picture(5)}])
    writer.commit()
    assert column(dataset.MindDataset("images").map(dataset.vision.Decode())) == [[[[5, 5, 9]] * 3] * 2]


def test_files_are_neither_overwritten_nor_read_when_cut():
    records.write(mindrecord, "mixed")
    with pytest.raises(RuntimeError, match="overwrite=True"):
        records.write(mindrecord, "mixed")
    os.truncate("mixed1", 20000)
    with pytest.raises(RuntimeError, match=r"mixed1.*truncated"):
        dataset.MindDataset("mixed0")


def test_save():
    data = dataset.NumpySlicesDataset(
        {"a": noise(3, 2, 2), "b": [0.5, 1, 2], "c": list("xyz")}, shuffle=False
    )
    data.save("saved")
    loaded = dataset.MindDataset("saved", shuffle=False)
    assert table(loaded) == table(data) and loaded.output_types()[:2] == [np.int32, np.float64]


def test_tables_are_converted():
    mindrecord.CsvToMR(write("a.csv", "n,x,s,t\n1,2,3,True\n4,5.5,six,false\n"), "csv").transform()
    assert rows_of("csv") == [{"n": 1, "x": 2, "s": "3", "t": 1}, {"n": 4, "x": 5.5, "s": "six", "t": 0}]
    features = {
        "text": SimpleNamespace(shape=[], dtype="string"),
        "ids": SimpleNamespace(shape=[4], dtype="int64"),
    }
    mindrecord.TFRecordToMR(write("a.tfrecord", layouts.example(1)), "tf", features).transform()
    assert records.plain(rows_of("tf")) == [repr({"ids": [1, -2, 300, 2**40], "text": "word"})]


def test_images_are_converted():
    layouts.packed_images()
    mindrecord.MnistToMR("mnist", "digits").transform()
    assert [Image.open(io.BytesIO(row["data"])).size for row in rows_of("digits_test.mindrecord")] == [
        (28, 28)
    ]
    layouts.pictures("net", "n1/a.JPEG")
    mindrecord.ImageNetToMR(write("map.txt", "n1 7\n"), "net", "imagenet").transform()
    assert [(row["label"], row["image"]) for row in rows_of("imagenet")] == [(7, layouts.picture())]


@pytest.mark.parametrize("protocol", [2, 4])
def test_cifar_is_converted_without_running_its_pickle(protocol):
    class Marks:
        def __reduce__(self):
            return Path.touch, (Path("ran"),)

    batch = {b"labels": [3, 300], b"data": np.full((2, 3072), 80, np.uint8), b"other": Marks()}
    for name in ("data_batch_1", "test_batch"):
        write(f"cifar/{name}", pickle.dumps(batch, protocol))
    mindrecord.Cifar10ToMR("cifar", "out").transform(["label"])
    assert [(row["id"], row["label"]) for row in rows_of("out_test")] == [(0, 3), (1, 300)]
    assert Image.open(io.BytesIO(rows_of("out")[0]["data"])).getpixel((0, 0)) == (80, 80, 80)
    assert not Path("ran").exists()
