"""The ops by which a derivative finds that its quick form cannot be trusted, and those of its careful form.

Those with a reference have it as their meaning in the quick form.
"""

from __future__ import annotations

import numpy as np

from tfc.ir.errors import LimitNeeded, MasksNeeded
from tfc.ir.ops.calls import require_operands
from tfc.ir.ops.control import Bodies
from tfc.ir.ops.definition import defop, require, require_kind, require_same_shape
from tfc.ir.ops.linalg import dot
from tfc.ir.types import BOOL, Axes, TensorType, real_dtype

# In eps: LAPACK splits equal values by up to about 30, and the steps before it add more.
ROUNDING = 64
HOLDS_NAN = "a part of this derivative is NaN"
TOO_CLOSE = "values of this factorisation are equal or nearly so, and its derivative is taken apart from its use"
TOO_CLOSE_HINT = "Differentiate the whole function that uses the factors."


def least_gap(dtype: np.dtype, order: int) -> float:
    """A derivative of this order loses `eps / gap**order`: at this gap, 8e-10 in double precision."""
    return float(np.finfo(dtype).eps) ** (0.42 / order)


@defop(library=True)
def needs_gaps(x: TensorType, gaps: TensorType, *, order: int) -> TensorType:
    """The tangent `x`, whose terms are divided `order` times by `gaps`. Those are relative, and must not be small."""
    require_kind(gaps, "f")
    return x


@needs_gaps.reference
def _(x: np.ndarray, gaps: np.ndarray, *, order: int) -> np.ndarray:
    if gaps.min(initial=1) < least_gap(gaps.dtype, order):
        raise LimitNeeded(TOO_CLOSE, TOO_CLOSE_HINT)
    return x


@defop(library=True)
def needs_numbers(x: TensorType) -> TensorType:
    """The derivative `x`, which must hold no NaN."""
    return x


@needs_numbers.reference
def _(x: np.ndarray) -> np.ndarray:
    if np.isnan(x).any():
        raise MasksNeeded(HOLDS_NAN)
    return x


@defop(library=True)
def noise(a: TensorType, *vectors: TensorType) -> TensorType:
    """The rounding error of each value of `a` with these left and right vectors, or else of each pivot.

    The quick form has no use for it, and takes 0.
    """
    require(len(vectors) in (0, 2), "it takes left and right vectors, or none")
    return TensorType(real_dtype(a.dtype), (*a.shape[:-2], (a, *vectors)[-1].shape[-1]))


noise.reference(lambda *given: np.zeros((*given[0].shape[:-2], given[-1].shape[-1]), real_dtype(given[0].dtype)))


@defop(elementwise=True)
def decided(side: TensorType) -> TensorType:
    """`side`, of a threshold. The runs beside a point take that of the run at the point."""
    require_kind(side, "i")
    return side


decided.reference(lambda side: side)


@defop(library=True)
def nudged(x: TensorType) -> TensorType:
    """`x`, the point of a derivative inside another. The runs beside the outer point move it too."""
    return x


nudged.reference(lambda x: x)


@defop(elementwise=True)
def may_be_nonzero(x: TensorType) -> TensorType:
    """`x != 0`, for a constant. It is true everywhere once a further derivative varies `x`."""
    return x.with_dtype(BOOL)


@defop()
def masked_dot(
    x: TensorType,
    y: TensorType,
    x_support: TensorType,
    y_support: TensorType,
    *,
    x_batch: Axes,
    y_batch: Axes,
    x_summed: Axes,
    y_summed: Axes,
) -> TensorType:
    """`dot`, without the terms that have a factor outside its support, even where the other is not finite."""
    for operand, support in ((x, x_support), (y, y_support)):
        require_kind(support, "b")
        require_same_shape(operand, support)
    return dot.type_rule(x, y, x_batch=x_batch, y_batch=y_batch, x_summed=x_summed, y_summed=y_summed)


@defop()
def derivative(
    *operands: TensorType, bodies: Bodies, wrt: Axes, seeds: int, values: int, is_forward: bool
) -> list[TensorType]:
    """The answer to a request, at the operands `wrt` and for the last `seeds` of them.

    The first body is the careful form. It gives the `values` that are differentiated, then their derivatives. A second
    is the quick form, which is tried first. It may give more results in front, as the op then does.
    """
    require(len(bodies) in (1, 2), "it takes one region or two")
    for body in bodies:
        require_operands(operands, body.input_types)
    return bodies[1].output_types if bodies[1:] else bodies[0].output_types[values:]
