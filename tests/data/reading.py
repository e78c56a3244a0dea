"""What the tests of datasets share."""

import numpy as np

from zoospore import dataset


def column(data, at=0):
    return [row[at].tolist() for row in data.create_tuple_iterator(num_epochs=1, output_numpy=True)]


def table(data):
    rows = data.create_dict_iterator(num_epochs=1, output_numpy=True)
    return [{name: value.tolist() for name, value in row.items()} for row in rows]


def numbers(count, **options):
    order = {} if "sampler" in options else {"shuffle": False}
    return dataset.NumpySlicesDataset(np.arange(count), ["n"], **order | options)
