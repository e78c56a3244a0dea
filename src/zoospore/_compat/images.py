"""The base class that MindSpore's datasets of images have in common."""

from abc import ABC

from zoospore import dataset
from zoospore.dataset._readers.arrays import ArrayDataset
from zoospore.dataset._readers.folders import ImageTable, LabelledImages


class VisionBaseDataset(dataset.Dataset, ABC):
    """For `isinstance`."""


for _kind in (
    ArrayDataset, ImageTable, LabelledImages, dataset.FakeImageDataset, dataset.PhotoTourDataset,
    dataset.RandomDataset, dataset.STL10Dataset, dataset.USPSDataset,
):  # fmt: skip
    VisionBaseDataset.register(_kind)
