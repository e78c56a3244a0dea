"""The operators for the overflow register and for a queue of batches, which tests/train covers."""

RECORDS = []
TESTED_ELSEWHERE = (
    "ops.NPUAllocFloatStatus ops.NPUClearFloatStatus ops.NPUGetFloatStatus ops.GetNext Tensor.offload"
)
