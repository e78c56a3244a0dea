"""Rows that either package writes as MindRecord files, and reads back as plain values."""

import numpy as np

SCHEMAS = {
    "mixed": {
        "name": {"type": "string"},
        "label": {"type": "int32"},
        "big": {"type": "int64"},
        "score": {"type": "float64"},
        "ids": {"type": "int64", "shape": [-1]},
        "small": {"type": "int32", "shape": [-1]},
        "matrix": {"type": "float32", "shape": [-1, 2]},
        "data": {"type": "bytes"},
    },
    "scalars": {"label": {"type": "int32"}, "name": {"type": "string"}},
    "array": {"ids": {"type": "int64", "shape": [-1]}},
}


def row(at, names):
    values = {
        "name": "ü" * at * 300,
        "label": at % 3 - 1,
        "big": -(7**at),
        "score": at + 0.1,
        "ids": np.array([at, -128, 128, -32769, 2**31, -(2**63)][: at + 1]),
        "small": np.array([1, -70000, at], np.int32),
        "matrix": np.full((at + 1, 2), at / 2, np.float32),
        "data": bytes([at + 1]) * 9000,
    }
    return {name: values[name] for name in names}


def plain(rows):
    """In an order that does not depend on how they were shared out."""
    lists = ({k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in sorted(r.items())} for r in rows)
    return sorted(map(repr, lists))


def expected(name, count=18):
    return plain(row(at, SCHEMAS[name]) for at in range(count))


def write(mindrecord, name):
    writer = mindrecord.FileWriter(name, shard_num=2)
    writer.set_page_size(2**15)
    writer.set_header_size(2**14)
    writer.add_schema(SCHEMAS[name], "a test")
    for start in (0, 9):
        writer.write_raw_data([row(at, SCHEMAS[name]) for at in range(start, start + 9)])
    writer.commit()


def append(mindrecord, name):
    writer = mindrecord.FileWriter.open_for_append(f"{name}0")
    writer.write_raw_data([row(at, SCHEMAS[name]) for at in (18, 19)])
    writer.commit()


def read(mindrecord, dataset, name):
    """What FileReader gives, and what MindDataset does."""
    rows = dataset.MindDataset(f"{name}1", num_parallel_workers=1).create_dict_iterator(1, output_numpy=True)
    unwrapped = ({k: v[0].item() if k == "data" else v for k, v in each.items()} for each in rows)
    return [plain(mindrecord.FileReader(f"{name}0", 1).get_next()), plain(unwrapped)]
