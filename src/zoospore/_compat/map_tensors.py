"""The private operators behind the methods of MapParameter, with which libraries write their own layers."""

from zoospore._eager.tensor.tensor import Tensor
from zoospore._extensions.maps.parameter import MapParameter
from zoospore.ops import Primitive

__all__ = [
    "MapTensorErase",
    "MapTensorGet",
    "MapTensorGetData",
    "MapTensorGetKeys",
    "MapTensorGetValues",
    "MapTensorPut",
    "erase",
    "get_data",
    "get_keys",
    "get_values",
    "put",
]


class MapTensorGet(Primitive):
    def __init__(self, insert_default_value: bool) -> None:
        super().__init__()
        self.insert_default_value = insert_default_value

    def __call__(self, map_tensor: MapParameter, key_tensor: Tensor) -> Tensor:
        return map_tensor.get(key_tensor, self.insert_default_value)


class MapTensorPut(Primitive):
    def __call__(self, map_tensor: MapParameter, key_tensor: Tensor, value_tensor: Tensor) -> MapParameter:
        return map_tensor.put(key_tensor, value_tensor)


class MapTensorErase(Primitive):
    def __call__(self, map_tensor: MapParameter, key_tensor: Tensor) -> MapParameter:
        return map_tensor.erase(key_tensor)


class MapTensorGetKeys(Primitive):
    def __call__(self, map_tensor: MapParameter) -> Tensor:
        return map_tensor.get_keys()


class MapTensorGetValues(Primitive):
    def __call__(self, map_tensor: MapParameter) -> Tensor:
        return map_tensor.get_values()


class MapTensorGetData(Primitive):
    def __call__(self, map_tensor: MapParameter) -> tuple[Tensor, Tensor]:
        return map_tensor.get_data()


put, erase = MapTensorPut(), MapTensorErase()
get_keys, get_values, get_data = MapTensorGetKeys(), MapTensorGetValues(), MapTensorGetData()
