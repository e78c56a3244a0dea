"""Wrappers that split a batch."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore.nn._training.micro_batches import (
    GradAccumulationCell as GradAccumulation, MicroBatchInterleaved, Pipeline, PipelineCell,
    PipelineGradReducer,
)

__all__ = [
    "GradAccumulation", "MicroBatchInterleaved", "Pipeline", "PipelineCell", "PipelineGradReducer",
]
# fmt: on
