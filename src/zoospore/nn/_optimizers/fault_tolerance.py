"""An optimizer that tells whether a failure has cut its update short."""

from zoospore._cell.cell import Cell
from zoospore.nn._optimizers.base import Gradients, Optimizer


class OptTFTWrapper(Cell):
    """`opt`, for `TrainFaultTolerance`, which must not save weights of which only some are updated."""

    def __init__(self, opt: Optimizer) -> None:
        super().__init__(auto_prefix=False)
        if not isinstance(opt, Optimizer):
            raise TypeError(f"For 'OptTFTWrapper', expected an Optimizer, but got {type(opt).__name__}.")
        self.opt, self.parameters, self.is_updating = opt, opt.parameters, False
        self.global_step, self.dynamic_lr = opt.global_step, opt.dynamic_lr
        vars(self)["learning_rate"] = opt.learning_rate

    def construct(self, gradients: Gradients) -> object:
        self.is_updating = True
        result = self.opt(gradients)
        self.is_updating = False
        return result
