"""The private steps of loading a checkpoint and of mixed precision, which libraries recombine."""

from collections.abc import Mapping, Sequence

from zoospore import amp
from zoospore._cell.cell import Cell
from zoospore._cell.precision import cast_floats
from zoospore._core.dtypes import Type, float16, float32
from zoospore._eager.tensor.parameter import Parameter
from zoospore._eager.tensor.tensor import Tensor
from zoospore.train._matching import by_prefix, check_fit

WHITE_LIST, BLACK_LIST = amp.get_white_list(), amp.get_black_list()


def load_parameter(param: Parameter, new_param: Tensor, strict_load: bool) -> None:
    check_fit(param, new_param, strict_load)
    param.set_data(new_param.reshape(param.shape))


def load_by_prefix(
    net: Cell, parameter_dict: Mapping[str, Tensor], param_not_load: list[str], strict_load: bool
) -> None:
    """Loads those of `param_not_load` that the dict has under a prefix, and takes them off that list."""
    parameters = net.parameters_dict()
    spare = [key for key in parameter_dict if key not in parameters]
    for name, key in by_prefix(set(param_not_load), spare).items():
        load_parameter(parameters[name], parameter_dict[key], strict_load)
        param_not_load.remove(name)


def lower_listed(
    network: Cell,
    dtype: Type,
    *,
    white_list: Sequence[type] | None = None,
    black_list: Sequence[type] | None = None,
) -> Cell:
    return amp.custom_mixed_precision(network, white_list=white_list, black_list=black_list, dtype=dtype)


def lower_unlisted(network: Cell, black_list: Sequence[type], dtype: Type) -> Cell:
    return amp.custom_mixed_precision(network, black_list=black_list, dtype=dtype)


def set_cur_net(net: Cell) -> None:
    """Names the network that Ascend copies its weights back to before a save. Ours always holds them."""


class OutputTo16(Cell):
    """A network whose float results are cast to `dtype`."""

    def __init__(self, backbone: Cell, dtype: Type = float16) -> None:
        super().__init__(auto_prefix=False)
        self._backbone, self.dtype = backbone, dtype

    def construct(self, *args: object, **kwargs: object) -> object:
        return cast_floats(self._backbone(*args, **kwargs), self.dtype)


class OutputTo32(OutputTo16):
    def __init__(self, backbone: Cell) -> None:
        super().__init__(backbone, float32)
