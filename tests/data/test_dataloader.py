from collections import OrderedDict, namedtuple

import numpy as np
import pytest

import zoospore as ms
from zoospore.dataset import dataloader as dl

Pair = namedtuple("Pair", "left right")


class Count(dl.IterableDataset):
    def __iter__(self):
        worker = dl.get_worker_info()
        return iter(range(5) if worker is None else range(worker.id, 5, worker.num_workers))

    def __len__(self):
        return 5


def listed(loader):
    return [batch.tolist() for batch in loader]


@pytest.mark.parametrize("source", [range(5), Count()], ids=["indexed", "iterable"])
def test_batches(source):
    whole, dropped = dl.DataLoader(source, 2), dl.DataLoader(source, 2, drop_last=True)
    assert (listed(whole), len(whole)) == ([[0, 1], [2, 3], [4]], 3)
    assert (listed(dropped), len(dropped)) == ([[0, 1], [2, 3]], 2)
    assert list(dl.DataLoader(source, None)) == [0, 1, 2, 3, 4]


def test_samples_keep_their_structure():
    samples = [OrderedDict(a=(np.float32(i), np.ones(2, "i1")), b=Pair(i / 2, "x"), c=[True]) for i in (0, 1)]
    batch = dl.default_collate(samples)
    assert (type(batch), type(batch["a"]), batch["b"].right) == (OrderedDict, list, ("x", "x"))
    tensors = *batch["a"], batch["b"].left, *batch["c"]
    assert [(x.dtype, x.shape) for x in tensors] == [
        *((ms.float32, (2,)), (ms.int8, (2, 2)), (ms.float64, (2,)), (ms.bool_, (2,)))
    ]
    converted = dl.default_convert({"a": (np.arange(2), 3), "b": np.array(["x"])})
    assert [type(x) for x in (*converted["a"], converted["b"])] == [ms.Tensor, int, np.ndarray]
    rows, labels = next(iter(dl.DataLoader(dl.TensorDataset(ms.ops.eye(3), ms.Tensor([7, 8, 9])), 2)))
    assert (rows.tolist(), labels.tolist()) == ([[1, 0, 0], [0, 1, 0]], [7, 8])


def test_a_seed_fixes_the_shuffle():
    def epochs():
        ms.set_seed(3)
        loader = dl.DataLoader(range(20), 20, shuffle=True)
        return listed(loader) + listed(loader)

    first, second = epochs()
    assert epochs() == [first, second] and first != second and sorted(first) == list(range(20))
    drawn = list(dl.RandomSampler(range(3), num_samples=7, generator=np.random.default_rng(0)))
    assert len(drawn) == 7 and sorted(drawn[:6]) == [0, 0, 1, 1, 2, 2]
    assert set(dl.RandomSampler(range(3), replacement=True, num_samples=50)) == {0, 1, 2}


@pytest.mark.parametrize(
    ("drop_last", "expected"), [(False, [[0, 3], [1, 4], [2, 0]]), (True, [[0], [1], [2]])]
)
def test_ranks_get_equal_parts(drop_last, expected):
    assert [
        list(dl.DistributedSampler(range(5), 3, rank, False, 0, drop_last)) for rank in range(3)
    ] == expected
    sampler = dl.DistributedSampler(range(20), seed=1)
    sampler.set_epoch(2)
    assert list(sampler) == np.random.default_rng(3).permutation(20).tolist()


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: dl.DataLoader(Count(), shuffle=True), ValueError, "'shuffle'"),
        (lambda: dl.DataLoader([1], 2, batch_sampler=[[0]]), ValueError, "'batch_size'"),
        (lambda: dl.DataLoader([1], prefetch_factor=2), ValueError, "without workers"),
        (lambda: dl.DataLoader([1], generator=0), TypeError, "'generator'"),
        (lambda: dl.DistributedSampler([1], 2, 2), ValueError, "'rank'"),
        (lambda: dl.TensorDataset(ms.ops.ones(2), ms.ops.ones(3)), ValueError, "one length"),
        (lambda: dl.default_collate([[1], [1, 2]]), RuntimeError, "equally long"),
        (lambda: dl.default_collate([None]), TypeError, "collate_fn"),
    ],
)
def test_bad_arguments(make, error, words):
    with pytest.raises(error, match=words):
        make()


class Noise(dl.Dataset):
    def __getitem__(self, index):
        return ms.ops.rand(1)[0] + np.random.rand()

    def __len__(self):
        return 4


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:This process:DeprecationWarning")
def test_workers():
    assert listed(dl.DataLoader(Count(), 2, num_workers=2)) == [[0, 2], [1, 3], [4]]

    def noise():
        ms.set_seed(1)
        return np.ravel(listed(dl.DataLoader(Noise(), num_workers=2, persistent_workers=True))).tolist()

    assert noise() == noise() and len(set(noise())) == 4
