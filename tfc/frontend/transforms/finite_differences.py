"""Central differences with error bars, for a function of one number whose scale is not known."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tfc.ir.errors import Error

# The steps that are tried together. Their ratios are irregular, so that rounding does not repeat itself.
_SHARES = (1.0, 0.6180339887, 0.8414709848, 0.4342944819)
# Rules lose some digits too. Where the slope is about 0, only its error bar says how many, in this proportion.
_SLACK = 100
# The ratio of one long step to the next, and how many that move a result are enough to resolve it.
_CLIMB, _MAX_MOVES = 8, 12


class Slopes(NamedTuple):
    """For each element of the results."""

    value: np.ndarray
    error: np.ndarray
    is_flat: np.ndarray  # No step moved it.

    @property
    def is_clear(self) -> np.ndarray:
        """Whether it stands out from its error."""
        return (self.error * 8 <= abs(self.value)) & (self.value != 0)

    def replaced(self, mask: np.ndarray, other: Slopes) -> Slopes:
        return Slopes(*(np.where(mask, new, old) for old, new in zip(self, other)))


class Line:
    """`function(step)` gives the results as one vector, in which the leaves have `sizes`."""

    def __init__(
        self,
        function: Callable[[float], np.ndarray],
        centre: np.ndarray,
        sizes: Sequence[int],
        precision: np.finfo,
        starts_at_zero: bool,
    ) -> None:
        self.function, self.centre, self.leaf_of = function, centre, np.repeat(np.arange(len(sizes)), sizes)
        self.starts_at_zero = starts_at_zero
        self.eps, self.grain = float(precision.eps), float(precision.smallest_subnormal)
        self.first_step = self.accuracy = self.eps ** (1 / 3)
        # The first step at which a slope was found to the full accuracy.
        self.good_step: float | None = None
        # What long steps gave, where short ones were flat. Its value is 0 elsewhere.
        self.coarse = Slopes(np.zeros(centre.shape), np.zeros(centre.shape), np.zeros(centre.shape, bool))
        self._values: dict[float, np.ndarray] = {}

    def at(self, step: float) -> np.ndarray:
        if step not in self._values:
            try:
                result = self.function(step)
            except (Error, ArithmeticError, ValueError):
                result = None  # The step has left the function's domain.
            fits = result is not None and result.shape == self.centre.shape
            self._values[step] = np.asarray(result) if fits else np.full(self.centre.shape, np.nan)
        return self._values[step]

    def peak(self, x: np.ndarray) -> np.ndarray:
        """For each element, the largest of its leaf."""
        peaks = np.zeros(self.leaf_of.max(initial=0) + 1)
        np.fmax.at(peaks, self.leaf_of, x)
        return peaks[self.leaf_of]

    def slopes(self, step: float, count: int = len(_SHARES)) -> Slopes:
        """How far `count` differences disagree shows both truncation and the function's own noise."""
        steps = step * np.array(_SHARES[:count])
        ahead, behind = (np.array([self.at(float(h)) for h in side]) for side in (steps, -steps))
        quotients = (ahead - behind) / (2 * steps[:, None])
        value = quotients[0]
        rounding = (self.eps * np.maximum(abs(ahead), abs(behind)).max(0) + self.grain) / step
        # The point is rounded, and so is the step from it. At 0 that happens inside, at the step's own scale.
        grid = self.eps * (min(step / self.first_step, 1) if self.starts_at_zero else 1)
        placement = grid / step * (abs(self.bend(step)) + abs(value))
        error = 4 * abs(quotients - value).max(0) + 2 * rounding + placement
        is_flat = ((ahead == self.centre) & (behind == self.centre)).all(0)
        return Slopes(value, np.where(np.isfinite(error), error, np.inf), is_flat)

    def rise(self, step: float) -> np.ndarray:
        return np.maximum(abs(self.at(step) - self.centre), abs(self.at(-step) - self.centre))

    def bend(self, step: float) -> np.ndarray:
        """The slope ahead, less the slope behind."""
        return ((self.at(step) - self.centre) + (self.at(-step) - self.centre)) / step

    def is_accurate(self, slopes: Slopes) -> np.ndarray:
        return slopes.error < self.accuracy * abs(slopes.value)

    def clear_peak(self, slopes: Slopes) -> np.ndarray:
        return self.peak(np.where(slopes.is_clear, abs(slopes.value), 0))

    def is_enough(self, slopes: Slopes) -> np.ndarray:
        """Whether the error is small beside the largest slope of the leaf."""
        return slopes.error < self.accuracy * self.clear_peak(slopes)

    def search(self, shortest: float, longest: float) -> Slopes:
        """The best slopes from steps between the two. Most functions need only the first step."""
        best = self.slopes(self.first_step, 2)
        if not (self.is_accurate(best) | best.is_flat).all():
            best = self.slopes(self.first_step)
        self.note(self.first_step, best)
        is_open = ~self.is_enough(best)
        if not best.is_flat[is_open].all():
            best, is_better = self.descend(best.replaced(is_open, self.slopes(self.first_step)), shortest)
            is_open &= ~is_better
        return self.climb(best, is_open, longest)

    def note(self, step: float, slopes: Slopes) -> None:
        if self.good_step is None and self.is_accurate(slopes).any():
            self.good_step = step

    def descend(self, start: Slopes, shortest: float) -> tuple[Slopes, np.ndarray]:
        """For functions that vary within the first step. Also gives the elements that it has settled."""
        best, previous, step = start, start, self.first_step
        is_better = is_jump = np.zeros(self.centre.shape, bool)
        is_open = ~start.is_flat & ~(start.error * step <= _SLACK * self.eps * abs(self.centre))
        while (is_open := is_open & ~self.is_enough(best)).any() and step > shortest:
            stride = min(self.eps ** (-1 / 4), step / shortest)
            step = max(step / stride, shortest)
            self.note(step, found := self.slopes(step))
            is_first_clear = found.is_clear & ~best.is_clear
            improves = is_open & ~found.is_flat & (is_first_clear | (found.error * 2 < best.error))
            best, is_better = best.replaced(improves, found), is_better | improves
            # Noise differs from step to step, and a jump does not.
            rise = found.value / stride
            gaps = [(self.at(step * share) - self.at(-step * share)) / (2 * step) - found.value for share in _SHARES]
            is_jump = is_open & (np.max(np.abs([*gaps, (rise - previous.value) * stride]), 0) * 1e3 < abs(found.value))
            # An error that falls this far belongs to a slope of 0, and one that stays is rounding.
            vanishes = (found.error < start.error * self.accuracy**2) & np.isfinite(start.error) & ~found.is_clear
            stays = ~improves & (best.is_clear | (found.error < previous.error * 8))
            is_open, previous = is_open & ~(found.is_flat | vanishes | stays), found
        return best._replace(value=np.where(is_jump, np.inf, best.value)), is_better | is_jump

    def climb(self, best: Slopes, is_open: np.ndarray, longest: float) -> Slopes:
        """For functions whose change is lost in their value. A longer step may refine a shorter, not overrule it."""
        step, stride = self.first_step, self.eps ** (-1 / 4)
        moves, misses = np.zeros((2, self.centre.size), int)
        while (is_open := is_open & ~self.is_enough(best)).any() and step < longest:
            # Strides are long for as long as nothing moves.
            leaps = (longest, min(step * stride, longest)) if best.is_flat[is_open].all() else ()
            if leap := next((each for each in leaps if not self.rise(each)[is_open].any()), 0):
                best, step = best.replaced(is_open & (misses == 0), self.slopes(leap, 1)), leap
                continue
            step = min(step * _CLIMB, longest)
            self.note(step, found := self.slopes(step))
            agrees = abs(found.value - best.value) <= found.error + best.error
            improves = is_open & agrees & (found.error <= best.error)
            is_coarse = is_open & best.is_flat & ~improves & ~found.is_flat
            if is_coarse.any():
                self.allow_for_rounding(is_coarse, misses == 0, found, step, longest)
            moves, misses = moves + ~found.is_flat, misses + is_coarse
            goes_on = np.where(is_coarse, ~found.is_clear, agrees & (found.error <= 4 * best.error))
            best, is_open = best.replaced(improves, found), is_open & goes_on & (moves < _MAX_MOVES)
        return best

    def allow_for_rounding(
        self, mask: np.ndarray, is_first: np.ndarray, found: Slopes, step: float, longest: float
    ) -> None:
        """What was flat and now moves has reached a kink, or is coarsely rounded, as `exp(x) - 1` is near 0.

        Rounding begins with a move that is nothing beside later ones, and may end in one slope on both sides.
        """
        rise = np.max([self.rise(step * share) for share in _SHARES], 0)
        is_grain = mask & is_first & (rise < self.accuracy * self.rise(longest))
        self.coarse = self.coarse.replaced(is_grain, Slopes(np.zeros(rise.shape), _CLIMB * rise / step, found.is_flat))
        self.coarse = self.coarse.replaced(mask & found.is_clear & (abs(self.bend(step)) < abs(found.value)), found)

    def margin(self, slopes: Slopes) -> np.ndarray:
        """How far a right derivative may be from the slopes."""
        floor = self.accuracy**2 * self.clear_peak(slopes)
        return np.where(slopes.is_clear, slopes.error, _SLACK * slopes.error + floor)

    def noise_limit(self, slopes: Slopes) -> np.ndarray:
        """How much rounding a right derivative may show. A leaf that is flat gives no scale for it."""
        first, step = self.slopes(self.first_step, 2), self.first_step
        roughness = abs(self.bend(step) * _SHARES[1] - self.bend(step * _SHARES[1]))
        has_scale = self.peak(self.is_accurate(slopes)) > 0
        return np.where(first.is_flat & ~has_scale, np.inf, _SLACK * (first.error + roughness))

    def variation(self, slopes: Slopes) -> np.ndarray:
        """The size of each slope, or at a stationary point, of the curvature."""
        curvature = abs(self.bend(self.first_step)) / self.first_step
        return np.where(slopes.is_clear, abs(slopes.value), np.where(np.isfinite(curvature), curvature, 0))
