"""IX's sums, kernel values and matrix product. The order of every addition is part of the transcription.

They share a file because numba invalidates a cached function only when that function's own file changes.
"""

import math

import numpy as np

from kpca_cases.problems import Array
from kpca_implementations.ix.native import compile_native, fused_multiply_add

LINEAR, POLYNOMIAL, RBF = range(3)
BLOCK_LENGTH = 256  # terms that the matrixmultiply crate accumulates before it adds them to the result


@compile_native("f8(f8[:])")
def compute_sequential_sum(terms: Array) -> float:
    """A Rust iterator's sum, and ndarray's over data that is not contiguous."""
    total = 0.0
    for i in range(len(terms)):
        total += terms[i]
    return total


@compile_native("f8(f8[::1])")
def compute_interleaved_sum(terms: Array) -> float:
    """ndarray's sum over contiguous data: eight interleaved sums, added in pairs, and then the remainder."""
    unrolled_length = len(terms) - len(terms) % 8
    total = 0.0
    for lane in range(4):
        low = high = 0.0
        for i in range(lane, unrolled_length, 8):
            low += terms[i]
            high += terms[i + 4]
        total += low + high
    for i in range(unrolled_length, len(terms)):
        total += terms[i]
    return total


@compile_native("f8[:, ::1](f8[:, ::1], f8[:, ::1], i8, f8, f8, f8)")
def compute_kernel(x: Array, y: Array, kernel_code: int, gamma: float, degree: float, coef0: float) -> Array:
    """k(xᵢ, yⱼ) for all pairs of rows. math.exp and math.pow are the C library's; numpy's round differently."""
    values = np.empty((len(x), len(y)))
    terms = np.empty(x.shape[1])
    for i in range(len(x)):
        for j in range(len(y)):
            if kernel_code == RBF:
                for t in range(len(terms)):
                    terms[t] = (x[i, t] - y[j, t]) * (x[i, t] - y[j, t])
                values[i, j] = math.exp(-gamma * compute_sequential_sum(terms))
            else:
                for t in range(len(terms)):
                    terms[t] = x[i, t] * y[j, t]
                dot = compute_interleaved_sum(terms)
                values[i, j] = dot if kernel_code == LINEAR else math.pow(gamma * dot + coef0, degree)
    return values


@compile_native("f8[:, ::1](f8[:, ::1], f8[:, :])")
def multiply_matrices(left: Array, right: Array) -> Array:
    """ndarray's product on a processor with fused multiply-add."""
    product = np.empty((len(left), right.shape[1]))
    for i in range(len(left)):
        for j in range(right.shape[1]):
            for start in range(0, len(right), BLOCK_LENGTH):
                partial_sum = 0.0
                for t in range(start, min(start + BLOCK_LENGTH, len(right))):
                    partial_sum = fused_multiply_add(left[i, t], right[t, j], partial_sum)
                product[i, j] = product[i, j] + partial_sum if start else partial_sum
    return product
