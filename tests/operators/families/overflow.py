"""The operators for Ascend's overflow register, which tests/train covers."""

RECORDS = []
TESTED_ELSEWHERE = "ops.NPUAllocFloatStatus ops.NPUClearFloatStatus ops.NPUGetFloatStatus"
