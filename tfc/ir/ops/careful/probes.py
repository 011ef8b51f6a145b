"""The factorisations in the runs of a limit, with the probe of each run applied."""

from __future__ import annotations

import numpy as np

from tfc.ir.ops.careful.marks import ROUNDING, noise
from tfc.ir.ops.careful.runs import Probe, finite_part, pattern, settings_of
from tfc.ir.ops.definition import REGISTRY, defop
from tfc.ir.ops.factorizations import qr
from tfc.ir.types import BOOL, TensorType


@defop(library=True)
def measured_noise(run: TensorType, a: TensorType, *vectors: TensorType) -> TensorType:
    """`noise`, as it is in this run."""
    return noise.type_rule(a, *vectors)


@measured_noise.reference
def _noise(run: np.ndarray, a: np.ndarray, *vectors: np.ndarray) -> np.ndarray:
    # What rounding the elements does to each value. So `diag(1, 2, 1e13)` has three distinct ones.
    sizes = (abs(vectors[0]) * (abs(a) @ abs(vectors[1])) if vectors else abs(a)).sum(-2)
    if settings_of(run)[0].is_coarse:
        sizes = np.maximum(sizes, sizes.max(-1, keepdims=True, initial=0))
    return sizes * (ROUNDING * _eps(a))


@defop(library=True)
def jittered(run: TensorType, x: TensorType) -> TensorType:
    """The tangent `x`, with the errors of this run."""
    return x


@jittered.reference
def _jittered(run: np.ndarray, x: np.ndarray, salt: int = 2) -> np.ndarray:
    return x + x * pattern(x, salt) * (ROUNDING * _eps(x)) if settings_of(run)[2] is Probe.JITTER else x.copy()


@defop(library=True)
def probed(run: TensorType, a: TensorType, *, name: str, order: int) -> list[TensorType]:
    """Whether `a` is not finite in a run after the first, and then the results of the op `name`."""
    return [TensorType(BOOL, ()), *REGISTRY[name].type_rule(a)]


@probed.reference
def _(run: np.ndarray, a: np.ndarray, *, name: str, order: int) -> list[np.ndarray]:
    has_failed = np.array(bool(run) and not np.isfinite(a).all())
    a = finite_part(a) if has_failed else a
    factors = REGISTRY[name].evaluate(a)
    if settings_of(run)[2] is not Probe.NONE and a.size:
        changed = getattr(_Prober(run, a, order), name)(*factors)
        factors = [new.astype(old.dtype) for new, old in zip(changed, factors)]
    return [has_failed, *factors]


class _Prober:
    def __init__(self, run: np.ndarray, a: np.ndarray, order: int) -> None:
        self._run, self._a, self._order, self._probe = run, a, order, settings_of(run)[2]

    def eigh(self, w: np.ndarray, *vectors: np.ndarray) -> list[np.ndarray]:
        return self._spectrum(w, _noise(self._run, self._a, vectors[-1], vectors[0]), vectors, are_singular=False)

    eig = eigh

    def svd(self, u: np.ndarray, s: np.ndarray, vh: np.ndarray) -> list[np.ndarray]:
        vectors = u, vh.mT.conj()
        s, u, v = self._spectrum(s, _noise(self._run, self._a, *vectors), vectors, are_singular=True)
        return [u, s, v.mT.conj()]

    def qr(self, q: np.ndarray, r: np.ndarray, reflected: np.ndarray) -> list[np.ndarray]:
        is_dependent = self._are_zero(r)
        if self._probe in (Probe.TURN, Probe.LIFT) and is_dependent.any():
            # Rounding has chosen the vector of a dependent column, and a little more of it chooses another.
            k, noise = np.arange(is_dependent.shape[-1]), _noise(self._run, self._a)
            sizes = np.zeros_like(noise)
            sizes[..., k] = is_dependent * np.maximum(noise[..., k], np.finfo(noise.dtype).tiny / _eps(noise))
            q, r, reflected = qr.evaluate(self._a + pattern(self._a, 4) * sizes[..., None, :])
            r[..., k, k] *= ~is_dependent
        return [_jittered(self._run, q, 1), self._with_pivots_lifted(r), reflected]

    def lu(self, packed: np.ndarray, *orders: np.ndarray) -> list[np.ndarray]:
        return [_jittered(self._run, self._with_pivots_lifted(packed), 1), *orders]

    def full_piv_lu(self, packed: np.ndarray, p: np.ndarray, q: np.ndarray, parity: np.ndarray) -> list[np.ndarray]:
        return _Prober(self._run, self._a @ q.mT, self._order).lu(packed, p, q, parity)

    def _spectrum(
        self, values: np.ndarray, noise: np.ndarray, vectors: tuple[np.ndarray, ...], are_singular: bool
    ) -> list[np.ndarray]:
        is_tied = _is_within(values[..., None] - values[..., None, :], noise[..., None] + noise[..., None, :])
        # Values go up, and keep their order. A singular value of 0 is equal to its own negative.
        steps = (
            np.triu(is_tied, 1).sum(-1) + _is_within(values, noise) if are_singular else np.tril(is_tied, -1).sum(-1)
        )
        lifts = self._lifts((is_tied * noise[..., None, :]).max(-1), steps)
        if self._probe in (Probe.TURN, Probe.LIFT):
            # Where values fall through the noise, ties overlap. The vectors stay orthogonal only if groups do not.
            firsts = is_tied.argmax(-1)
            is_tied = firsts[..., None] == firsts[..., None, :]
            normal = pattern(vectors[0][..., :1, :], 3) * is_tied  # Each row is that of its group.
            own = normal.diagonal(0, -2, -1) * (is_tied.sum(-1) > 1)
            reflections = 2 * (own / (abs(normal) ** 2).sum(-1))[..., None] * normal.conj()
            vectors = tuple(x - x @ reflections for x in vectors)
        return [values + lifts, *(_jittered(self._run, x, i) for i, x in enumerate(vectors))]

    def _are_zero(self, upper: np.ndarray) -> np.ndarray:
        pivots = upper.diagonal(0, -2, -1)
        return _is_within(pivots, _noise(self._run, self._a)[..., : pivots.shape[-1]])

    def _with_pivots_lifted(self, upper: np.ndarray) -> np.ndarray:
        k, lifted = np.arange(min(upper.shape[-2:])), upper.copy()
        lifted[..., k, k] += self._lifts(_noise(self._run, self._a)[..., k], self._are_zero(upper))
        return lifted

    def _lifts(self, noise: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Far above the noise, which the rules will divide by them, and too small to matter otherwise."""
        eps = _eps(noise)
        scales = np.maximum(noise, noise.max(-1, keepdims=True) * eps**2) / (ROUNDING * eps)
        scales = np.where(scales < np.finfo(noise.dtype).tiny / eps**2, eps, scales)
        return scales * steps * eps ** min(0.575, 1.3 / self._order) * (self._probe is Probe.LIFT)


def _is_within(gaps: np.ndarray, noise: np.ndarray) -> np.ndarray:
    return abs(gaps) <= np.maximum(noise, np.finfo(noise.dtype).tiny)


def _eps(x: np.ndarray) -> float:
    return float(np.finfo(x.dtype).eps)
