"""Methods that make a sparse matrix."""

from zoospore._core.holder import Holder
from zoospore._eager.tensor import sparse
from zoospore._eager.tensor.methods import method


class SparseMethods(Holder):
    __slots__ = ()

    to_coo = method(sparse.dense_to_sparse_coo)
    to_csr = method(sparse.dense_to_sparse_csr)
