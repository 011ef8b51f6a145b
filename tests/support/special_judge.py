"""The derivatives of a program, from one-sided differences with 130 digits, and whether they exist.

A first derivative exists if the slopes in all directions are those of one linear form, and a second if the curvatures
are those of one quadratic form. What rounding may do to them is measured, by rounding each line on purpose.
"""

from functools import cached_property

import numpy as np

from support.many_digits import NUMPY, PRECISE, exact, mp
from support.special_programs import run

# Far below the rounding of a float, so that values that differ by that much count as different.
_STEP = mp.mpf(10) ** -35
_EPS = np.finfo(float).eps
# Tolerances: of a derivative, of the program's largest value, and in units of what rounding was seen to do.
_RELATIVE, _ABSOLUTE, _NOISE = 1e-8, 1e-10, 1e4


def directions(program, seed):
    """Two, of the program's scale. Elements that are not finite move too, which must not matter."""
    random = np.random.default_rng(seed)
    sizes, signs = (random.choice(each, (2, *program.point.shape)) for each in (np.arange(16, 100) / 100, [-1, 1]))
    return sizes * signs * program.scale


class Judge:
    """On the plane through the program's point along the directions `v` and `w`."""

    def __init__(self, program, seed=0):
        self.program, self.seed = program, seed
        self.v, self.w = directions(program, seed)
        self.largest = 1.0
        self.value = self.at(0, 0)
        self.floor = _ABSOLUTE * self.largest

    @np.errstate(all="ignore")
    def at(self, a, b, rounding=None):
        """`rounding` seeds errors that are the same at every point of the plane."""
        x = exact(self.program.point) + (exact(self.v) * a + exact(self.w) * b) * _STEP
        random = None if rounding is None else np.random.default_rng([self.seed, rounding])
        for line in self.program.lines:
            x = _rounded(run(line, PRECISE, _rounded(x, line, random)), line, random)
            if (a, b, rounding) == (0, 0, None):
                self.largest = max(self.largest, float(np.max(abs(x))))
        return x

    def one_sided(self, a, b):
        near, far = self.at(a, b) - self.value, self.at(2 * a, 2 * b) - self.value
        return float((4 * near - far) / (2 * _STEP)), float((far - 2 * near) / _STEP**2)

    @cached_property
    def derivatives(self):
        """The gradient and the Hessian on the plane, as far as they exist."""
        ways = np.array([(1, 0), (0, 1), (1, 1), (1, -1), (-1, 0), (0, -1), (-1, -1), (-1, 1)])
        slopes, bends = np.array([self.one_sided(*way) for way in ways.tolist()]).T
        with np.errstate(invalid="ignore"):
            mixed = (bends[2] - bends[3]) / 4
            gradient, hessian = slopes[:2], np.array([[bends[0], mixed], [mixed, bends[1]]])
            if not _is_same(slopes, ways @ gradient):
                return []
            return [gradient, hessian] if _is_same(bends, ((ways @ hessian) * ways).sum(1)) else [gradient]

    def noise(self, trials):
        """The most that rounding changed the value, a slope and a curvature, or infinity."""
        wanted = [[float(self.value)], *(np.diag(x) if x.ndim == 2 else x for x in self.derivatives)]
        changes = np.zeros(len(wanted))
        for trial in range(trials):
            centre = self.at(0, 0, trial)
            ahead, behind = (np.array([self.at(h, 0, trial), self.at(0, h, trial)]) for h in (1, -1))
            found = [centre], (ahead - behind) / (2 * _STEP), (ahead + behind - 2 * centre) / _STEP**2
            changes = np.maximum(changes, [abs(np.array(x, float) - y).max() for x, y in zip(found, wanted)])
        return np.where(np.isnan(changes), np.inf, changes)

    def tolerances(self, trials=2):
        """For the value and each derivative that exists, for as long as rounding leaves something to compare."""
        tolerances = []
        for wanted, noise in zip([float(self.value), *self.derivatives], self.noise(trials)):
            size = np.max(np.abs(wanted))
            if not _NOISE * noise < 1e-3 * max(size, 1):
                break
            tolerances.append(_RELATIVE * size + self.floor + _NOISE * noise)
        # If NumPy's own value is off, this is not the function that floats compute.
        is_faithful = tolerances and abs(self.program(NUMPY, self.program.point) - self.value) <= tolerances[0]
        return tolerances if is_faithful else []

    def confirmed_tolerances(self):
        """Slower, and for use before an alarm: two kinks may fall between the directions of one plane."""
        count = len(self.derivatives)
        for plane in range(1, 8):
            count = count and min(count, len(Judge(self.program, self.seed + plane).derivatives))
        return self.tolerances(10)[: count + 1]


def _is_same(found, form):
    """A quotient beyond 1e12 is taken for one that grows without bound."""
    size = abs(found).max()
    return size < 1e12 and abs(found - form).max() <= 1e-13 * max(size, 1)


def _rounded(x, line, random):
    if random is None:
        return x
    relative, absolute = (exact(random.uniform(-_EPS, _EPS, np.shape(x))) for _ in range(2))
    x = x + x * relative
    # A float, so that it does not vary with the point.
    return x + absolute * float(np.max(abs(x))) if line.factorises else x
