"""Says the steps around a softmax in the operands and settings of the attention composite."""

import math
from collections.abc import Sequence

import torch

from zoospore._core import threefry
from zoospore._core.composites.attention import Settings
from zoospore._graph.ir import operators as ops
from zoospore._graph.ir.builder import constant
from zoospore._graph.ir.graph import Value
from zoospore._graph.passes.patterns.bands import Band, band_of
from zoospore._graph.passes.patterns.chains import Kind, Slope, Step
from zoospore._graph.passes.patterns.edits import Draft
from zoospore._graph.sizes.expressions import minimum

aten = ops.aten
#: Beside a score that counts, one that is lower by this much has no weight at all.
_RULED_OUT = -1e9


def _dropout(step: Step) -> tuple[Value, float] | None:
    """The key and the probability, if the step multiplies by a dropout's mask."""
    test = step.operand and step.operand.node
    if step.kind is not Kind.MULTIPLY or not test or test.op is not aten.ge.Scalar:
        return None
    bits: Value = test.args[0]
    if bits.node is None or bits.node.op is not threefry.RANDOM_BITS or bits.type.shape != step.shape:
        return None
    return bits.node.args[0], (test.args[1] + 2**31) / 2**32


def _is_by_row(step: Step) -> bool:
    return step.operand is not None and step.operand.type.shape[-1:] in ((), (1,))


class Masks:
    """Made for scores of shape (batch, heads, queries, keys). The methods say whether the steps fit."""

    def __init__(self, draft: Draft, batch: int, heads: int) -> None:
        self._draft, self._batch, self._heads = draft, batch, heads
        self.settings = Settings(1.0, empty_is_zero=False)
        self.bias: Value | None = None
        self.hidden: Value | None = None
        self.key: Value | None = None
        #: Steps that treat a row's elements alike, and so move to the queries or to the result.
        self.of_queries: list[Step] = []
        self.of_result: list[Step] = []
        #: The masks that the settings stand for.
        self.bands: list[Band] = []

    def _operand(self, step: Step) -> Value:
        """With four axes, broadcast no further than joining the leading ones needs."""
        assert step.operand is not None
        draft, shape = self._draft, step.operand.type.shape
        x = draft.reshape(step.operand, shape := (1,) * (len(step.shape) - len(shape)) + shape)
        if math.prod(shape[:-2]) == 1:
            return draft.reshape(x, [1, 1, *shape[-2:]])
        if step.shape[0] != self._batch:
            x = draft.expand(x, step.shape[:-2] + shape[-2:])
            return draft.reshape(x, [self._batch, self._heads, *shape[-2:]])
        if math.prod(shape[1:-2]) > 1:
            x = draft.expand(x, shape[:1] + step.shape[1:-2] + shape[-2:])
        return draft.reshape(x, [shape[0], math.prod(x.type.shape[1:-2]), *shape[-2:]])

    def applied(self, steps: Sequence[Step], x: Value) -> Value:
        draft, dtype = self._draft, x.type.dtype
        for step in steps:
            y = step.number if step.operand is None else self._operand(step)
            if step.fills and isinstance(y, Value):
                x = draft.zero_unless(draft(aten.logical_not.default, y) if step.kind is Kind.FILL else y, x)
            else:
                x = draft(aten.div.Tensor if step.kind is Kind.DIVIDE else aten.mul.Tensor, x, y)
        return draft.cast(x, dtype)

    def _scaled(self, x: Value, factor: float) -> Value:
        x = self._draft.cast(x, torch.float32)
        return x if factor == 1 else self._draft(aten.mul.Tensor, x, factor)

    def _set_bias(self, mask: Value, fill: float, filler: Value | None = None) -> None:
        def number(x: float) -> Value:
            return constant(torch.tensor(x, dtype=torch.float64).to(mask.type.device, torch.float32))

        chosen = self._scaled(self._draft.reshape(filler, []), fill) if filler else number(fill)
        self.bias = self._draft(aten.where.self, mask, chosen, self._scaled(self.bias or number(0), 1))

    def _fill_by_bias(self) -> None:
        """For hidden scores that are not all one known number."""
        if self.hidden and self.settings.fill is not None:
            self._set_bias(self.hidden, self.settings.fill)
        self.settings = self.settings._replace(fill=None)

    def _add(self, step: Step) -> None:
        x = self._operand(step)
        x = x if step.number == 1 and x.type.dtype in ops.HALVES else self._scaled(x, step.number)
        if self.hidden and self.settings.fill != -math.inf:
            self._fill_by_bias()
        self.bias = self._draft(aten.add.Tensor, self._scaled(self.bias, 1), x) if self.bias else x

    def _hide(self, step: Step) -> None:
        draft, x = self._draft, self._operand(step)
        x = draft(aten.logical_not.default, x) if step.kind is Kind.FILL_UNLESS else x
        if step.filler or (self.hidden and step.number != self.settings.fill):
            self._fill_by_bias()
            self._set_bias(x, step.number, step.filler)
        else:
            self.settings = self.settings._replace(fill=step.number)
        self.hidden = draft(aten.logical_or.default, self.hidden, x) if self.hidden else x

    def _narrow(self, step: Step, masks: Sequence[Step]) -> bool:
        """A finite mask is a band only on its own: under another, a row's best score may be as low."""
        if any(other.fills and other.number > -math.inf for other in masks if other is not step):
            return False
        if (band := band_of(step, _RULED_OUT if len(masks) == 1 else -math.inf)) is None:
            return False
        settings = self.settings
        self.settings = settings._replace(
            before=minimum(settings.before, band.before), after=minimum(settings.after, band.after)
        )
        self.bands.append(band)
        return True

    def take_before(self, steps: Sequence[Step]) -> bool:
        scale, masks = 1.0, list[Step]()
        for step in steps:
            if step.operand is None:
                scale *= step.number
                masks = [mask._replace(number=mask.number * step.number) for mask in masks]
            elif step.fills or step.kind is Kind.ADD:
                masks.append(step)
            elif masks or not _is_by_row(step):
                return False
            else:
                self.of_queries.append(step)
        self.settings = self.settings._replace(scale=scale)
        for step in masks:
            if not self._narrow(step, masks):
                (self._hide if step.fills else self._add)(step)
        return True

    def take_after(self, steps: Sequence[Step], before: Sequence[Step]) -> bool:
        factor, masks = Slope.of(steps).number, [x for x in before if x.fills or x.kind is Kind.ADD]
        for step in (step for step in steps if step.operand):
            if self.key is None and (found := _dropout(step)):
                self.key, factor = found[0], factor * (1 - found[1])
                self.settings = self.settings._replace(dropout=found[1])
            elif step.fills and [mask.identity for mask in masks] == [step.identity]:
                # Hiding the same scores again changes only the rows that see nothing.
                if masks[0].number > _RULED_OUT:
                    return False
                self.settings = self.settings._replace(fill=-math.inf, empty_is_zero=True)
            elif _is_by_row(step) and not (step.fills and self.hidden):
                self.of_result.append(step)
            else:
                return False
        if not math.isclose(factor, 1, rel_tol=1e-7):
            self.of_result.append(Step(Kind.MULTIPLY, None, factor, ()))
        return True
