"""A sparse matrix applied to tensors, with gradients that repeat bit for bit."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional

Matrix = tuple[Tensor, ...]  # by rows: each entry's column, where each row's entries begin, and their weights


def on_device(matrix: sparse.csr_array, device: torch.device) -> Matrix:
    parts = matrix.indices.astype(np.int64), matrix.indptr[:-1].astype(np.int64), matrix.data.astype(np.float32)
    return tuple(torch.from_numpy(part).to(device) for part in parts)


class SparseProduct(torch.autograd.Function):
    """Applied to the last axis. Unlike torch.sparse, embedding_bag sums in a fixed order on CUDA."""

    @staticmethod
    def forward(context: Any, values: Tensor, matrix: Matrix, transpose: Matrix) -> Tensor:
        context.matrices = transpose, matrix
        indices, offsets, weights = matrix
        table = values.permute(2, 0, 1).flatten(1).float().contiguous()
        product = functional.embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=weights)
        return product.unflatten(1, values.shape[:2]).permute(1, 2, 0).to(values.dtype)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        return SparseProduct.apply(gradients[0], *context.matrices), None, None
