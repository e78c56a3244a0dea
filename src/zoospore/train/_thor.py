"""The converters that programs call before they train with THOR."""

from zoospore._cell.cell import Cell
from zoospore._metrics.base import Metric
from zoospore.amp._managers import LossScaleManager
from zoospore.nn._layers.thor import convert_layers
from zoospore.nn._optimizers.thor import ThorGpu
from zoospore.nn._training.steps import TrainOneStepCell
from zoospore.train._model import Model


class ConvertNetUtils:
    """Gives a network the layers that THOR needs."""

    def convert_to_thor_net(self, net: Cell) -> None:
        """Replaces its trainable dense, convolution and embedding layers, and keeps their Parameters."""
        convert_layers(net)


class ConvertModelUtils:
    """Makes the Model for a run with THOR."""

    @staticmethod
    def convert_to_thor_model(
        model: Model,
        network: Cell,
        loss_fn: Cell | None = None,
        optimizer: Cell | None = None,
        metrics: dict[str, Metric] | set[str] | None = None,
        amp_level: str = "O0",
        loss_scale_manager: LossScaleManager | None = None,
        keep_batchnorm_fp32: bool = False,
    ) -> Model:
        """A Model with these settings if the optimizer is THOR; otherwise `model`."""
        if not isinstance(optimizer, ThorGpu):
            return model
        if isinstance(network, TrainOneStepCell):
            return Model(network)
        options = {"loss_scale_manager": loss_scale_manager, "keep_batchnorm_fp32": keep_batchnorm_fp32}
        return Model(network, loss_fn, optimizer, metrics, None, None, amp_level, "O0", **options)
