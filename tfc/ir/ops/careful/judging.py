"""The limit of a derivative from the runs of one attempt, and whether it is better than what earlier ones gave.

Where a function has a smooth derivative, the runs beside the point give that at the point to the sixth order in the
step. Where it has none, the values jump, or the derivatives have a pole.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfc.ir.ops.careful.marks import ROUNDING
from tfc.ir.ops.careful.runs import ATTEMPTS, Attempt, Probe, finite_part, scale_of
from tfc.ir.ops.definition import defop
from tfc.ir.types import BOOL, INT64, TensorType

Arrays = Sequence[np.ndarray]
# How far an estimate of an error may fall short, and the part of the jitter's effect that counts as one.
_MARGIN, _OF_JITTER = 64, 1 / 16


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

    `arrays` are the five fields of that for each of `results`, their runs in stacks, the `wrt` arrays of the point, and
    the seeds. The first `values` of the results are those of the function.
    """
    return [attempt, TensorType(BOOL, ()), *arrays[: FIELDS * results]]


class Known(NamedTuple):
    value: np.ndarray
    # The elements that are NaN or infinite whatever the probe. They are left as they are.
    is_lost: np.ndarray
    error: np.ndarray
    is_valid: np.ndarray
    is_final: np.ndarray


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
        weight = 0 if self.is_direct or self._order > 1 else 1 / (ROUNDING * self._eps)
        sizes = [x.size + float(finite_part(np.array(x.jitter * weight))) for x in found[:values]]
        typical = sizes if self._is_forward else [max(sizes, default=0)] * (len(found) - values)
        scales = [*sizes, *(size * self._seed / self._length for size in typical)]
        verdicts = [self._verdict(*each) for each in zip(found, known, scales)]
        is_continuous = all(fits for fits, _ in verdicts[:values])

        def better(old: Known, fits: bool, new: Known) -> Known:
            is_better = is_continuous and fits and not old.is_final and (new.error < old.error or not old.is_valid)
            return new if self.is_direct or is_better else old

        return [better(old, *verdict) for old, verdict in zip(known, verdicts)]

    def _verdict(self, x: _Estimate, old: Known, typical: float) -> tuple[bool, Known]:
        """Whether `x` is valid and agrees with `old`, and what it tells. A result of 0 is judged by its `typical` size.

        The probes show errors that all runs share. But a step leaves values close only if the tangents hardly part
        them, which bounds those errors. The probes can be far above that bound, where they turn the vectors of zeros
        that lead on to further factorisations.
        """
        scale, shared = max(x.size, typical), max(x.block, x.jitter * _OF_JITTER)
        reach = self._distance / self._length * self._step ** (self._order - 1)
        bound = ROUNDING * self._eps * scale / reach if reach and scale else np.inf
        error = max(x.misfit, min(shared, bound))
        # Where the derivative is continuous but not smooth, the misfit shows only a tenth of the error.
        is_valid = bool(np.isfinite(error)) and max(error, 10 * x.misfit) <= self.tolerance * scale
        wanted = self._goal * max(x.size, min(x.movement / self._step, typical))
        # The lift itself changes a result by a few times 1e-9.
        doubt = min(max(x.block / 4, x.jitter * _OF_JITTER), bound * self._goal / self.tolerance)
        is_final = is_valid and max(x.misfit, doubt) <= wanted
        agrees = x.change <= _MARGIN * (old.error + error) + self.tolerance / 8 * scale
        fields = x.value, x.is_lost, error, is_valid, is_final
        return is_valid and agrees, Known(*(np.asarray(new, field.dtype) for new, field in zip(fields, old)))
