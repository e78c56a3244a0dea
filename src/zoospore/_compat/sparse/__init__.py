"""The Primitives on sparse data that `ops` does not list."""

# ruff: noqa: I001, RUF022, RUF100
# fmt: off
from zoospore._compat.sparse.compressed import (
    COO2CSR, CSR2COO, CSRDiv, CSRGather, CSRMM, CSRMV, CSRMul, CSRReduceSum, CSRSparseMatrixToDense,
    CSRSparseMatrixToSparseTensor, DenseToCSRSparseMatrix, SparseMatrixAdd, SparseMatrixMatMul,
    SparseMatrixNNZ, SparseMatrixOrderingAMD, SparseMatrixSoftmax, SparseMatrixSparseMatMul,
    SparseMatrixTranspose, SparseTensorToCSRSparseMatrix,
)
from zoospore._compat.sparse.coordinate import (
    DenseToDenseSetOperation, DenseToSparseSetOperation, RaggedTensorToSparse, RaggedTensorToTensor, SetSize,
    SparseAdd, SparseAddmm, SparseConcat, SparseCountSparseOutput, SparseDenseCwiseAdd, SparseDenseCwiseDiv,
    SparseDenseCwiseMul, SparseFillEmptyRows, SparseReorder, SparseReshape, SparseSegmentMean,
    SparseSegmentMeanWithNumSegments, SparseSegmentSqrtN, SparseSegmentSqrtNWithNumSegments, SparseSegmentSum,
    SparseSegmentSumWithNumSegments, SparseSoftmax, SparseSparseMaximum, SparseSparseMinimum, SparseSplit,
    SparseToDenseV2, Sspaddmm,
)

__all__ = [
    "COO2CSR", "CSR2COO", "CSRDiv", "CSRGather", "CSRMM", "CSRMV", "CSRMul", "CSRReduceSum",
    "CSRSparseMatrixToDense", "CSRSparseMatrixToSparseTensor", "DenseToCSRSparseMatrix",
    "DenseToDenseSetOperation", "DenseToSparseSetOperation", "RaggedTensorToSparse", "RaggedTensorToTensor",
    "SetSize", "SparseAdd", "SparseAddmm", "SparseConcat", "SparseCountSparseOutput", "SparseDenseCwiseAdd",
    "SparseDenseCwiseDiv", "SparseDenseCwiseMul", "SparseFillEmptyRows", "SparseMatrixAdd",
    "SparseMatrixMatMul", "SparseMatrixNNZ", "SparseMatrixOrderingAMD", "SparseMatrixSoftmax",
    "SparseMatrixSparseMatMul", "SparseMatrixTranspose", "SparseReorder", "SparseReshape",
    "SparseSegmentMean", "SparseSegmentMeanWithNumSegments", "SparseSegmentSqrtN",
    "SparseSegmentSqrtNWithNumSegments", "SparseSegmentSum", "SparseSegmentSumWithNumSegments",
    "SparseSoftmax", "SparseSparseMaximum", "SparseSparseMinimum", "SparseSplit",
    "SparseTensorToCSRSparseMatrix", "SparseToDenseV2", "Sspaddmm",
]
# fmt: on
