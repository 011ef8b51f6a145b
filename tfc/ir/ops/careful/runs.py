"""The runs from which a derivative is taken as a limit. One integer counts them: `attempt * RUNS + run`.

The first attempt takes no step. Each of the others runs at `x ± h d`, `x ± 2h d` and `x ± 3h d`. A step in the
arguments parts just those values that a tangent can part, each at its own scale.
"""

from __future__ import annotations

from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from tfc.ir.ops.definition import defop
from tfc.ir.types import TensorType


class Probe(Enum):
    NONE = auto()
    # The vectors and their tangents get errors larger than their rounding. The change shows how much cancels.
    JITTER = auto()
    # Equal values get other vectors, which no symmetry singles out.
    TURN = auto()
    # They also move apart. A change from `TURN` shows that the result needs the block that the rules leave out.
    LIFT = auto()


class Scale(Enum):
    """What a step is relative to."""

    LARGEST_ELEMENT = auto()
    EACH_ELEMENT = auto()
    # Zeros stay, so that parts of very different scales stay apart.
    EACH_NONZERO = auto()
    AT_LEAST_ONE = auto()


class Attempt(NamedTuple):
    # As a multiple of the step that suits a function which changes on the scale of its arguments.
    step: float
    scale: Scale
    # Whether values count as equal within the rounding of the largest, and not within their own.
    is_coarse: bool = False

    def size(self, order: int, dtype: np.dtype) -> float:
        """A step of 1 balances the rounding, `eps / h**order`, against the `h**4` of the estimate of the error.

        From the third order on, that would leave too much rounding, and the true error falls as `h**6`.
        """
        power = order + (4 if order < 3 else 5)
        return self.step * float(np.finfo(dtype).eps) ** (1 / power) / (4 if order == 1 else 1.25)

    @property
    def is_far(self) -> bool:
        return self.step > 100


ATTEMPTS = (
    Attempt(0, Scale.LARGEST_ELEMENT),
    Attempt(1, Scale.LARGEST_ELEMENT),
    Attempt(1, Scale.LARGEST_ELEMENT, is_coarse=True),
    Attempt(1, Scale.EACH_ELEMENT),
    Attempt(1, Scale.EACH_NONZERO),
    Attempt(1, Scale.AT_LEAST_ONE),
    *(Attempt(1000.0**power, Scale.AT_LEAST_ONE) for power in range(1, 9)),
    Attempt(8, Scale.AT_LEAST_ONE, is_coarse=True),
    Attempt(1 / 4, Scale.LARGEST_ELEMENT),
    Attempt(1 / 16, Scale.LARGEST_ELEMENT),
    Attempt(1 / 64, Scale.EACH_ELEMENT),
    Attempt(1 / 256, Scale.LARGEST_ELEMENT),
    *(Attempt(0.01**power, Scale.LARGEST_ELEMENT) for power in range(2, 7)),
)
# Of the step, and the probe, in each run of an attempt. The first attempt makes only the runs at the first multiple.
_RUNS = (*((1, probe) for probe in Probe), *((multiple, Probe.NONE) for multiple in (-1, 2, -2, 3, -3)))
RUNS, JITTER_RUN = len(_RUNS), _RUNS.index((1, Probe.JITTER))


def settings_of(run: np.ndarray) -> tuple[Attempt, int, Probe]:
    return ATTEMPTS[int(run) // RUNS], *_RUNS[int(run) % RUNS]


def pattern(like: np.ndarray, salt: int) -> np.ndarray:
    """Fixed numbers without any symmetry, of magnitudes from 0.5 to 1. The first is positive."""
    if like.dtype.kind == "c":
        return (pattern(like.real, salt) + 1j * pattern(like.real, salt + 1000)).astype(like.dtype)
    # A bit generator's stream, unlike a distribution's, is the same in every version of NumPy.
    bits = np.random.PCG64(salt).random_raw(like.size)
    sizes = 0.5 + (bits >> 12) * 2.0**-53
    return np.where((bits & 1 == 0) | (np.arange(like.size) == 0), sizes, -sizes).reshape(like.shape).astype(like.dtype)


def finite_part(x: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(x), x, 0)


@defop(library=True)
def stepped(
    run: TensorType, *arrays: TensorType, count: int, order: int, dtype: np.dtype, salt: int
) -> list[TensorType]:
    """The point of this run, for a derivative that divides `order` times by gaps in the precision `dtype`.

    It is a step from the first `count` arrays: along the others if there are any, or else in a fixed direction.
    """
    return list(arrays[:count])


@stepped.reference
def _(run: np.ndarray, *arrays: np.ndarray, count: int, order: int, dtype: np.dtype, salt: int) -> list[np.ndarray]:
    (attempt, multiple, _), point, tangents = settings_of(run), arrays[:count], list(map(finite_part, arrays[count:]))
    if not attempt.step:
        return [x.copy() for x in point]
    scales = [scale_of(x, attempt.scale) for x in point]
    if tangents and attempt.scale is not Scale.EACH_NONZERO:
        length = max((abs(tangent) / scale).max(initial=0) for tangent, scale in zip(tangents, scales))
        directions = [tangent / (length or 1) for tangent in tangents]
    else:
        # Each attempt has its own direction. A matrix moves by more than its elements, and its values part by less.
        directions = [
            pattern(x, salt + i + count * (int(run) // RUNS)) * scales[i] / max(x.size, 1) ** (1 / 6)
            for i, x in enumerate(point)
        ]
    step = attempt.size(order, dtype) * multiple
    return [(x + step * direction).astype(x.dtype) for x, direction in zip(point, directions)]


def scale_of(x: np.ndarray, scale: Scale) -> np.ndarray:
    sizes = abs(finite_part(x))
    largest = sizes.max(initial=0) or 1
    if scale is Scale.EACH_NONZERO:
        return sizes
    if scale is Scale.EACH_ELEMENT:
        return np.where(sizes == 0, sizes.min(where=sizes != 0, initial=largest), sizes)
    return np.asarray(max(largest, 1) if scale is Scale.AT_LEAST_ONE else largest)
