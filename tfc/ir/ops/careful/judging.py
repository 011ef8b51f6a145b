"""The limit of a derivative from the runs of one attempt, and whether it is better than what earlier ones gave.

Where a function has a smooth derivative, the runs beside the point give that at the point to the sixth order in the
step. Where it has none, the values jump, or the derivatives have a pole.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from tfc.ir.ops.careful.marks import ROUNDING
from tfc.ir.ops.careful.runs import ATTEMPTS, Attempt, Probe, Scale, finite_part, scale_of
from tfc.ir.ops.definition import defop
from tfc.ir.types import BOOL, INT64, TensorType

Arrays = Sequence[np.ndarray]
# How far an estimate of an error may fall short, and the part of the jitter's effect that counts as one.
_MARGIN, _OF_JITTER = 64, 1 / 16
# A misfit is of the fourth order, and its error of the sixth. Taken whole, it would lose to a step with more rounding.
_OF_MISFIT = 1 / 4
# The misfit of a first derivative that is 0 lies far below that of a typical one.
_OF_TYPICAL = 1e-3


@defop(library=True)
def judged(
    attempt: TensorType,
    *arrays: TensorType,
    results: int,
    values: int,
    wrt: int,
    order: int,
    dtype: np.dtype,
    is_forward: bool,
) -> list[TensorType]:
    """The next attempt or -1, whether the derivatives all exist, and what is now known of each result.

    `arrays` are the fields of that for each of `results`, their runs in stacks, the `wrt` arrays of the point, and
    the seeds. The first `values` of the results are those of the function.
    """
    return [attempt, TensorType(BOOL, ()), *arrays[: FIELDS * results]]


class Basis(IntEnum):
    """How a result at the point depends on which vectors an equal group was given."""

    ANY = 0
    # It does, and the tangents do not split the group at first order. They still may at a higher one.
    GIVEN_AND_UNSPLIT = 1
    GIVEN = 2


class Known(NamedTuple):
    value: Any
    # The elements that are NaN or infinite whatever the probe. They are left as they are.
    is_lost: Any
    error: Any
    is_valid: Any
    is_final: Any
    basis: Any


FIELDS = len(Known._fields)


class _Estimate:
    """One result at the point. Its size and its errors are those of its largest element."""

    def __init__(self, runs: np.ndarray, known: Known, is_direct: bool) -> None:
        runs = runs.astype(np.result_type(runs, np.float64))
        (first, jittered, turned, lifted), others = runs[: len(Probe)], runs[len(Probe) :]
        self.is_lost = ~np.isfinite(runs[: len(Probe)]).any(0) if is_direct else known.is_lost
        self.value, self.misfit, self.movement = first, 0.0, 0.0
        if not is_direct:
            ahead, behind = np.stack([first, *others[1::2]]) / 2, others[::2] / 2
            (m1, m2, m3), (d1, d2, d3) = ahead + behind, ahead - behind
            self.value = np.where(self.is_lost, known.value, m1 + 0.6 * (m1 - m2) - 0.1 * (m1 - m3))
            # What a polynomial of lower degree leaves over, in the even part and in the odd part.
            even, odd = 4 / 15 * (m1 - m2) - 0.1 * (m1 - m3), 0.5 * d1 - 0.4 * d2 + 0.1 * d3
            self.misfit, self.movement = max(map(self._size, (even, odd))), max(map(self._size, (d1, m1 - m2)))
        self.jitter, self.block = self._size(jittered - first), self._size(lifted - turned)
        self.turn = self._size(turned - first)
        self.size = _largest([self.value, np.array(self.movement)])
        self.change = self._size(np.where(np.isfinite(known.value), self.value - known.value, 0))

    def _size(self, x: np.ndarray) -> float:
        return float(np.where(np.isfinite(x), abs(x), np.inf).max(where=~self.is_lost, initial=0))


def _largest(arrays: Iterable[np.ndarray]) -> float:
    return max((float(abs(finite_part(x)).max(initial=0)) for x in arrays), default=0)


@judged.reference
def _(number: np.ndarray, *arrays: np.ndarray, results: int, values: int, wrt: int, **options: Any) -> list[np.ndarray]:
    known = [Known(*arrays[i * FIELDS : (i + 1) * FIELDS]) for i in range(results)]
    stacks, given = arrays[FIELDS * results :][:results], arrays[(FIELDS + 1) * results :]
    judge = _Judge(ATTEMPTS[int(number)], given[:wrt], given[wrt:], **options)
    found = [_Estimate(runs, old, judge.is_direct) for runs, old in zip(stacks, known)]
    known = judge.improved(known, found, values)
    is_still = ATTEMPTS[int(number)].step >= 1 and all(x.movement <= judge.tolerance * x.size for x in found[:values])
    later = (i for i in range(int(number) + 1, len(ATTEMPTS)) if _is_promising(i, given[:wrt], is_still, known))
    following = -1 if all(x.is_final for x in known[values:]) else next(later, -1)
    exist = all(x.is_valid or np.isnan(x.value[~x.is_lost]).any() for x in known[values:])
    return [np.array(following, INT64), np.array(exist), *(field.copy() for x in known for field in x)]


def _is_promising(number: int, point: Arrays, is_still: bool, known: list[Known]) -> bool:
    """A function that the last step has hardly moved needs a longer one, and any other may need a shorter one."""
    attempt = ATTEMPTS[number]
    if attempt.scale is Scale.EACH_NONZERO and any(x.basis != Basis.ANY for x in known):
        return False  # Such a step may keep the given vectors, where any other would not.
    if attempt.is_far:
        return is_still
    if attempt.step < 1 and is_still and all(x.is_valid for x in known):
        return False
    alike = (other for other in ATTEMPTS[:number] if other._replace(scale=attempt.scale) == attempt)
    return not any(
        all((scale_of(x, other.scale) == scale_of(x, attempt.scale)).all() for x in point) for other in alike
    )


class _Judge:
    def __init__(
        self, attempt: Attempt, point: Arrays, seeds: Arrays, order: int, dtype: np.dtype, is_forward: bool
    ) -> None:
        self.is_direct, self._order, self._is_forward = not attempt.step, order, is_forward
        self._eps, self._step = float(np.finfo(dtype).eps), attempt._replace(step=1).size(order, dtype)
        # In double precision, 2.5e-9 and 1e-6. Both bound an estimate that is mostly far above the error.
        self._goal, self.tolerance = self._eps**0.55, self._eps**0.38
        self._seed, self._length = _largest(seeds), max(_largest(point), 1)
        shortest = min((float(scale_of(x, attempt.scale).min()) for x in point if x.size), default=0)
        self._distance = attempt.size(order, dtype) * shortest

    def improved(self, known: list[Known], found: list[_Estimate], values: int) -> list[Known]:
        # A value that is 0 by cancellation is judged by the size of its terms, which the jitter shows.
        weight = 0 if self.is_direct else self._step ** (self._order - 1) / (ROUNDING * self._eps)
        sizes = [x.size + float(finite_part(np.array(x.jitter * weight))) for x in found[:values]]
        of_function = sizes if self._is_forward else [max(sizes, default=0)] * (len(found) - values)
        # A derivative that is 0 is judged by that of a function of this size.
        typical = [*sizes, *(size * self._seed / self._length for size in of_function)]
        verdicts = [self._verdict(*each) for each in zip(found, typical)]
        is_given = [x.turn > self.tolerance * max(x.size, size) for x, size in zip(found, typical)]
        if self.is_direct:
            flags = [given or (i >= values and any(is_given[:values])) for i, given in enumerate(is_given)]
            new = [self._at_point(*each, i < values) for i, each in enumerate(zip(verdicts, found, flags))]
        else:
            fits = [self._fits(*each) for each in zip(verdicts, found, known, typical)]
            # Where the step has left the group equal, the vectors stay as arbitrary as at the point.
            is_unsplit = any(is_given[:values]) and self._distance >= self._step * self._length / 2
            new = [
                self._merged(old, verdict) if fit and all(fits[:values]) else self._kept(old, is_unsplit)
                for old, verdict, fit in zip(known, verdicts, fits)
            ]
        return [Known(*(np.asarray(x, like.dtype) for x, like in zip(*pair))) for pair in zip(new, known)]

    def _verdict(self, x: _Estimate, typical: float) -> Known:
        """The probes show errors that all runs share.

        But a step leaves values close only if the tangents hardly part them, which bounds those errors. The probes can
        be far above that bound, where they turn the vectors of zeros that lead on to further factorisations.
        """
        scale, shared = max(x.size, typical), max(x.block, x.jitter * _OF_JITTER)
        reach = self._distance / self._length * self._step ** (self._order - 1)
        bound = ROUNDING * self._eps * scale / reach if reach and scale else np.inf
        error = max(x.misfit * _OF_MISFIT, min(shared, bound))
        # Where the derivative is continuous but not smooth, the misfit shows only a tenth of the error.
        allowed = self.tolerance * max(x.size, typical * (1 if self._order > 1 else _OF_TYPICAL))
        is_valid = bool(np.isfinite(error)) and error <= self.tolerance * scale and 10 * x.misfit <= allowed
        wanted = self._goal * max(x.size, min(x.movement / self._step, typical))
        # The lift itself changes a result by a few times 1e-9.
        doubt = min(max(x.block / 4, x.jitter * _OF_JITTER), bound * self._goal / self.tolerance)
        return Known(x.value, x.is_lost, error, is_valid, is_valid and max(x.misfit, doubt) <= wanted, Basis.ANY)

    def _at_point(self, new: Known, x: _Estimate, is_given: bool, is_value: bool) -> Known:
        """The value of the function itself is what it is, and the runs beside the point must come back to it."""
        if not is_given:
            return new
        error = new.error if is_value and self._order == 1 else max(new.error, x.turn)
        basis = Basis.GIVEN_AND_UNSPLIT if new.is_valid else Basis.GIVEN
        return new._replace(error=error, is_valid=is_value, is_final=is_value and self._order == 1, basis=basis)

    def _fits(self, new: Known, x: _Estimate, old: Known, typical: float) -> bool:
        return new.is_valid and x.change <= _MARGIN * (old.error + new.error) + self._goal * max(x.size, typical)

    def _merged(self, old: Known, new: Known) -> Known:
        if old.is_final:
            return old
        if old.basis != Basis.ANY:  # The limit may depend on the direction, so another must confirm it.
            return new._replace(is_valid=False, is_final=False)
        return new if new.error < old.error or not old.is_valid else old

    def _kept(self, old: Known, is_unsplit: bool) -> Known:
        return (
            old._replace(is_valid=True, is_final=True) if is_unsplit and old.basis == Basis.GIVEN_AND_UNSPLIT else old
        )
