"""The data pipeline."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._core.random import data_seed_or_default as get_seed, set_data_seed as set_seed
from zoospore.dataset import audio, config, dataloader, debug, text, transforms, utils, vision
from zoospore.dataset._dataset import (
    BatchDataset, ConcatDataset, Dataset, MapDataset, RepeatDataset, ShuffleDataset, TakeDataset, ZipDataset,
    zip_datasets as zip,
)
from zoospore.dataset._engine.announcing import DSCallback
from zoospore.dataset._engine.batching import BatchInfo
from zoospore.dataset._engine.caching import DatasetCache
from zoospore.dataset._iterators import DictIterator, TupleIterator
from zoospore.dataset._readers.arrays import (
    Cifar100Dataset, Cifar10Dataset, STL10Dataset, SVHNDataset, SemeionDataset, USPSDataset,
)
from zoospore.dataset._readers.base import MappableDataset, SourceDataset
from zoospore.dataset._readers.corpora import (
    AGNewsDataset, AmazonReviewDataset, CoNLL2000Dataset, DBpediaDataset, EnWik9Dataset, IMDBDataset,
    PennTreebankDataset, SQuADDataset, SST2Dataset, SogouNewsDataset, UDPOSDataset, WikiTextDataset,
    YahooAnswersDataset, YelpReviewDataset,
)
from zoospore.dataset._readers.detection import CocoDataset, KITTIDataset, VOCDataset, WIDERFaceDataset
from zoospore.dataset._readers.faces import CelebADataset, LFWDataset
from zoospore.dataset._readers.folders import (
    Caltech256Dataset, Food101Dataset, ImageFolderDataset, LSUNDataset, ManifestDataset, OmniglotDataset,
    Places365Dataset, RenderedSST2Dataset, SUN397Dataset,
)
from zoospore.dataset._readers.mnist import (
    EMnistDataset, FashionMnistDataset, KMnistDataset, MnistDataset, QMnistDataset,
)
from zoospore.dataset._readers.objects import (
    FakeImageDataset, GeneratorDataset, NumpySlicesDataset, PaddedDataset, RandomDataset,
)
from zoospore.dataset._readers.paired import (
    Caltech101Dataset, CityscapesDataset, DIV2KDataset, FlickrDataset, Flowers102Dataset, PhotoTourDataset,
    SBDataset, SBUDataset,
)
from zoospore.dataset._readers.records import MindDataset, TFRecordDataset
from zoospore.dataset._readers.speech import (
    CMUArcticDataset, GTZANDataset, LJSpeechDataset, LibriTTSDataset, SpeechCommandsDataset, TedliumDataset,
    YesNoDataset,
)
from zoospore.dataset._readers.text import CLUEDataset, CSVDataset, TextFileDataset
from zoospore.dataset._readers.translations import IWSLT2016Dataset, IWSLT2017Dataset, Multi30kDataset
from zoospore.dataset._samplers import (
    DistributedSampler, PKSampler, RandomSampler, Sampler, SequentialSampler, Shuffle, SubsetRandomSampler,
    SubsetSampler, WeightedRandomSampler,
)
from zoospore.dataset._schema import Schema
from zoospore.dataset._serializing import compare, deserialize, serialize, show

__all__ = [
    "AGNewsDataset", "AmazonReviewDataset", "BatchDataset", "BatchInfo", "CLUEDataset", "CMUArcticDataset",
    "CSVDataset", "Caltech101Dataset", "Caltech256Dataset", "CelebADataset", "Cifar100Dataset",
    "Cifar10Dataset", "CityscapesDataset", "CoNLL2000Dataset", "CocoDataset", "ConcatDataset",
    "DBpediaDataset", "DIV2KDataset", "DSCallback", "Dataset", "DatasetCache", "DictIterator",
    "DistributedSampler", "EMnistDataset", "EnWik9Dataset", "FakeImageDataset", "FashionMnistDataset",
    "FlickrDataset", "Flowers102Dataset", "Food101Dataset", "GTZANDataset", "GeneratorDataset", "IMDBDataset",
    "IWSLT2016Dataset", "IWSLT2017Dataset", "ImageFolderDataset", "KITTIDataset", "KMnistDataset",
    "LFWDataset", "LJSpeechDataset", "LSUNDataset", "LibriTTSDataset", "ManifestDataset", "MapDataset",
    "MappableDataset", "MindDataset", "MnistDataset", "Multi30kDataset", "NumpySlicesDataset",
    "OmniglotDataset", "PKSampler", "PaddedDataset", "PennTreebankDataset", "PhotoTourDataset",
    "Places365Dataset", "QMnistDataset", "RandomDataset", "RandomSampler", "RenderedSST2Dataset",
    "RepeatDataset", "SBDataset", "SBUDataset", "SQuADDataset", "SST2Dataset", "STL10Dataset",
    "SUN397Dataset", "SVHNDataset", "Sampler", "Schema", "SemeionDataset", "SequentialSampler", "Shuffle",
    "ShuffleDataset", "SogouNewsDataset", "SourceDataset", "SpeechCommandsDataset", "SubsetRandomSampler",
    "SubsetSampler", "TFRecordDataset", "TakeDataset", "TedliumDataset", "TextFileDataset", "TupleIterator",
    "UDPOSDataset", "USPSDataset", "VOCDataset", "WIDERFaceDataset", "WeightedRandomSampler",
    "WikiTextDataset", "YahooAnswersDataset", "YelpReviewDataset", "YesNoDataset", "ZipDataset", "audio",
    "compare", "config", "dataloader",
    "debug", "deserialize", "get_seed", "serialize", "set_seed", "show", "text",
    "transforms", "utils", "vision", "zip",
]
# fmt: on
