"""What the tests of datasets share."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from zoospore import dataset


def column(data, at=0):
    return [row[at].tolist() for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True)]


def table(data):
    rows = data.create_dict_iterator(num_epochs=1, output_numpy=True)
    return [{name: value.tolist() for name, value in row.items()} for row in rows]


def numbers(count, **options):
    order = {} if "sampler" in options else {"shuffle": False}
    return dataset.NumpySlicesDataset(np.arange(count), ["n"], **order | options)


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(shade=0, size=(3, 2)):
    Image.new("RGB", size, (shade,) * 3).save(content := io.BytesIO(), "PNG")
    return content.getvalue()
