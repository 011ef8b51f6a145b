"""The linearize and transpose rules of each op, by family."""

from tfc.passes.ad.rules import (
    calls,
    careful,
    elementwise,
    factorizations,
    fourier,
    indexing,
    linalg,
    norms,
    reduce,
    shape,
    sparse,
    special,
)
from tfc.passes.ad.rules.registry import LINEARIZE_RULES, TRANSPOSE_RULES, differentiable_operands

__all__ = [
    "LINEARIZE_RULES",
    "TRANSPOSE_RULES",
    "calls",
    "careful",
    "differentiable_operands",
    "elementwise",
    "factorizations",
    "fourier",
    "indexing",
    "linalg",
    "norms",
    "reduce",
    "shape",
    "sparse",
    "special",
]
