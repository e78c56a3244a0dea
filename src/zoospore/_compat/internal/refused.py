"""Private Primitives that can be made but not called.

Libraries make an instance of every Primitive as they load. These work on MindSpore's own machinery.
"""

from typing import ClassVar, NoReturn

from zoospore.ops import Primitive

# fmt: off
__all__ = [
    "EmbeddingLookupCommGrad", "GeSwitch", "MapCacheIdx", "Merge", "Pull", "PyExecute", "RefToEmbed",
    "SilentCheckV2", "SilentCheckV3", "UniqueGrad", "WKVGrad",
]
# fmt: on


class _Refused(Primitive):
    #: What it belongs to.
    _of: ClassVar[str]

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise NotImplementedError(f"zoospore cannot run '{self.name}', which is a part of {self._of}.")


class GeSwitch(_Refused):
    _of = "the branches of Ascend's graph engine; write an 'if'"


class Merge(GeSwitch):
    pass


class PyExecute(_Refused):
    _of = "MindSpore's own graphs"


class RefToEmbed(PyExecute):
    pass


class Pull(_Refused):
    _of = "parameter servers"


class MapCacheIdx(_Refused):
    _of = "the embedding cache of parameter servers"


class SilentCheckV2(_Refused):
    _of = "the detection of faults in an Ascend chip"


class SilentCheckV3(SilentCheckV2):
    pass


class UniqueGrad(_Refused):
    _of = "MindSpore's own backward pass; take the gradient with 'grad'"


class EmbeddingLookupCommGrad(UniqueGrad):
    pass


class WKVGrad(UniqueGrad):
    pass
