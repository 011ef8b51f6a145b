"""The functions that `special_programs.py` uses, on arrays of mpmath's numbers and on NumPy's own."""

import types
from functools import reduce

import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.dps = 130
exact = np.frompyfunc(mp.mpf, 1, 1)


def _real(function):
    """NaN outside the domain, where mpmath would give a complex number."""
    return np.frompyfunc(lambda *xs: y if isinstance(y := function(*map(mp.mpf, xs)), mp.mpf) else mp.nan, 1, 1)


def _divide(a, b):
    return mp.mpf(a) / b if b else mp.mpf(a) * mp.inf


def _as_array(matrix):
    return np.array(matrix.tolist(), object)


def _svd(a, full_matrices):
    if a.shape[0] < a.shape[1]:
        u, s, vh = _svd(a.T, full_matrices)
        return vh.T, s, u.T
    u, s, vh = map(_as_array, mp.svd_r(mp.matrix(a.tolist()), full_matrices=full_matrices))
    return u, s.ravel(), vh


def _eigh(a):
    values, vectors = map(_as_array, mp.eigsy(mp.matrix(a.tolist())))
    return values.ravel(), vectors


def _qr(a):
    """By reflections, so that `q` is orthonormal at any rank."""
    q, r, count = exact(np.eye(len(a))), a, min(a.shape)
    for j in range(count):
        v = np.where(np.arange(len(a)) >= j, r[:, j], mp.zero)
        v[j] += _norm(v) * (1 if v[j] >= 0 else -1)
        if length := v @ v:
            q, r = q - np.outer(q @ v, v) * (2 / length), r - np.outer(v, v @ r) * (2 / length)
    return q[:, :count], r[:count]


def _pinv(a, rtol):
    u, s, vh = _svd(a, False)
    return (vh.T * [1 / each if each > rtol * s[0] else mp.zero for each in s]) @ u.T


def _det(a):
    """By minors, since mpmath's own gives 0 for a matrix that is nearly singular."""
    return sum((-1) ** j * a[0, j] * _det(np.delete(a[1:], j, 1)) for j in range(len(a))) if len(a) else mp.one


_sqrt, _exp, _log = _real(mp.sqrt), _real(mp.exp), _real(mp.log)


def _norm(x, axis=None, keepdims=False):
    return _sqrt((x * x).sum(axis, keepdims=keepdims))


def _std(x, axis, keepdims):
    return _sqrt(((x - x.mean(axis, keepdims=True)) ** 2).mean(axis, keepdims=keepdims))


def _scan(step, carry, rows):
    results = []
    for row in rows:
        carry, result = step(carry, row)
        results.append(result)
    return carry, np.array(results)


def _while_loop(holds, step, value):
    while holds(value):
        value = step(value)
    return value


_SHARED = {
    name: getattr(np, name)
    for name in ("arange", "concatenate", "cumprod", "cumsum", "einsum", "maximum", "minimum", "outer", "sort", "where")
} | {
    "cond": lambda holds, yes, no, x: (yes if holds else no)(x),
    "fori_loop": lambda lower, upper, step, x: reduce(lambda x, i: step(i, x), range(lower, upper), x),
    "scan": _scan,
    "while_loop": _while_loop,
}
_FUNCTIONS = {
    "sqrt": _sqrt,
    "exp": _exp,
    "log": _log,
    **{name: _real(getattr(mp, name)) for name in ("sin", "cos", "tanh", "log1p", "expm1")},
    "arctan": _real(mp.atan),
    "arcsinh": _real(mp.asinh),
    "divide": np.frompyfunc(_divide, 2, 1),
    "hypot": lambda a, b: _sqrt(a * a + b * b),
    "logaddexp": lambda a, b: _log(_exp(a) + _exp(b)),
    "isfinite": lambda x: np.frompyfunc(mp.isfinite, 1, 1)(x).astype(bool),
    "std": _std,
}

PRECISE = types.SimpleNamespace(
    **_SHARED,
    **_FUNCTIONS,
    linalg=types.SimpleNamespace(
        det=_det,
        eigh=_eigh,
        eigvalsh=lambda a: _eigh(a)[0],
        norm=_norm,
        pinv=_pinv,
        qr=_qr,
        svd=_svd,
        svdvals=lambda a: _svd(a, False)[1],
    ),
)
NUMPY = types.SimpleNamespace(**_SHARED, **{name: getattr(np, name) for name in _FUNCTIONS}, linalg=np.linalg)
