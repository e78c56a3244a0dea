"""Custom operators and those that show values need code or files of their own; see tests/extend."""

RECORDS = []
TESTED_ELSEWHERE = """
    ops.Custom ops.Morph ops.PyFunc ops.CustomOpBuilder ops.kernel ops.ms_kernel ops.DataType
    ops.CustomRegOp ops.CpuRegOp ops.AiCPURegOp ops.AkgGpuRegOp ops.AkgAscendRegOp ops.TBERegOp
    ops.custom_info_register ops.op_info_register ops.get_vm_impl_fn ops.vm_impl_registry
    ops.Assert ops.TensorDump ops.tensordump ops.DumpGradient
    ops.ScalarSummary ops.ImageSummary ops.HistogramSummary ops.TensorSummary
"""
