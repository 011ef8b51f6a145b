"""Short random programs at points where derivative rules tend to fail.

A program is a chain of lines that each replace `x`, and ends in one number. `xp` is tfc, NumPy or mpmath.
"""

import functools
import inspect
import random
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from support.many_digits import NUMPY


class Line(NamedTuple):
    text: str
    # The power of a scale of `x` that the result has, if it has one.
    degree: int | None = None
    # Whether it factorises a matrix, and so rounds in proportion to its norm and not to each element.
    factorises: bool = False


def _lines(*rows, before="", factorises=False):
    pairs = (row if isinstance(row, tuple) else (row, None) for row in rows)
    return [Line(f"{before}x = {text}", degree, factorises) for text, degree in pairs]


ELEMENTWISE = _lines(
    *("xp.sin(x)", "xp.cos(x)", "xp.tanh(x)", "xp.exp(x / 2)", "xp.expm1(x)", "xp.arctan(x)", "xp.arcsinh(x)"),
    *("xp.log1p(x * x)", "xp.sqrt(1 + x * x)", "x ** 3", "x - 1", "x / (1 + x * x)", "x + weights(xp, x)"),
    *("1 / (1 + xp.exp(400 * x))", "xp.tanh(400 * x)", "xp.logaddexp(400 * x, 300 * x[::-1]) / 400"),
    *(("x * x", 2), ("x * x[::-1]", 2), ("x - x[::-1]", 1), ("xp.divide(1, x)", -1), ("xp.divide(x, x[::-1])", 0)),
)
KINKS = _lines(
    *(("abs(x) ** 2", 2), ("abs(x)", 1), ("x * abs(x)", 2), "abs(x) ** 3"),
    *(("xp.maximum(x, 0) ** 2", 2), ("xp.maximum(x, x[::-1]) + xp.minimum(x, x[::-1])", 1)),
    *(("xp.hypot(x, x[::-1])", 1), ("xp.hypot(x, x[::-1]) ** 2", 2)),
    ("xp.linalg.norm(x, axis=-1, keepdims=True) ** 2 + x * x", 2),
    ("xp.linalg.norm(x, axis=0, keepdims=True) + x", 1),
    ("xp.divide(x, xp.linalg.norm(x))", 0),
    ("xp.std(x, axis=-1, keepdims=True) ** 2 + x * x", 2),
    ("xp.std(x, axis=0, keepdims=True) + x", 1),
)
MASKS = _lines(
    *("xp.where(x > 0.3, xp.sqrt(x), x)", "xp.where(x > 0.3, x * xp.log(x), 0)"),
    *("xp.where(abs(x) > 0.3, xp.divide(xp.sin(x), x), 1)", "xp.where(x > 0.3, xp.cumsum(xp.sqrt(abs(x)), 0), x)"),
    "xp.where(x > 0.3, xp.fori_loop(0, 2, lambda i, v: xp.sqrt(v), x), 0)",
)
ALONG_AXES = _lines(
    *(("xp.cumsum(x, -1)", 1), "xp.cumprod(x, 0)", "x.prod(-1, keepdims=True) + x", ("x - x.mean()", 1)),
    *(("xp.sort(x, -1)", 1), ("xp.sort(x, 0).sum(0, keepdims=True) + x", 1), ("x.max() - x", 1)),
    ("(xp.sort(x, -1) ** 2).sum(-1, keepdims=True) + x * x", 2),
    "xp.exp(x - x.max()) / xp.exp(x - x.max()).sum()",
)
LOOPS = _lines(
    "xp.fori_loop(0, 3, lambda i, v: xp.sin(v) * x + v / 2, x)",
    "xp.scan(lambda c, row: (c * row + 1, c * row), x[0], x)[1]",
    "xp.scan(lambda c, row: (xp.tanh(c) + abs(row) ** 2, c), x[-1], x)[1]",
    "xp.while_loop(lambda v: (v * v).sum() > 0.3, lambda v: xp.sin(v) / 2, x)",
    "xp.cond(x.min() > 0.3, lambda v: xp.log(v), lambda v: v * v, x)",
)
OF_VECTORS = _lines(("xp.outer(x, x)", 2), "xp.outer(x, weights(xp, x)) + x", ("x.reshape(2, -1)", 1))
CONTRACTIONS = _lines(
    *(("x @ x.T", 2), ("x.T @ x", 2), ("x @ weights(xp, x).T", 1), ("xp.einsum('ij,ij->j', x, x)", 2)),
    "xp.einsum('ij,kj,kl->il', x, x, x) / 4",
)
_factorising = functools.partial(_lines, factorises=True)
FACTORISATIONS = [
    *_factorising(
        *(("(u * s) @ vh", 1), "(u * xp.tanh(s)) @ vh", ("(u * s**2) @ u.T", 2), ("u @ vh", 0)),
        *(("(u[:, :2] * s[:2]) @ vh[:2]", 1), ("(u[:, :1] * s[:1]) @ vh[:1]", 1), ("vh[:2].T @ vh[:2]", 0)),
        before="u, s, vh = xp.linalg.svd(x, full_matrices=False); ",
    ),
    *_factorising(("s.sum() + x", 1), ("(s * s).sum() + x * x", 2), ("s", 1), before="s = xp.linalg.svdvals(x); "),
    *_factorising(("q @ r", 1), ("r.T @ r", 2), ("q @ q.T", 0), before="q, r = xp.linalg.qr(x); "),
    *_factorising(("xp.linalg.pinv(x, rtol=1e-7)", -1), ("x @ xp.linalg.pinv(x, rtol=1e-7)", 0)),
]
OF_SQUARES = [
    *_factorising(
        *(("(v * e) @ v.T", 1), "(v * xp.exp(e / 2)) @ v.T", "(v * xp.sqrt(1 + e * e)) @ v.T"),
        *(("v[:, :2] @ v[:, :2].T", 0), ("v[:, -1:] @ v[:, -1:].T", 0)),
        before="e, v = xp.linalg.eigh((x + x.T) / 2); ",
    ),
    *_factorising(
        *("xp.log(xp.exp(e).sum()) + x", ("(e * e).sum() + x * x", 2), ("e", 1)),
        before="e = xp.linalg.eigvalsh((x + x.T) / 2); ",
    ),
    *_factorising("xp.linalg.det(x) + x"),
]
# Each leaves out the last element or the last row, where the point is not finite.
UNMASKING = _lines(
    *("xp.where(xp.isfinite(x), xp.sin(x) * x, 0)", "xp.exp(x * x / 4)[:-1]", "xp.cumsum(x * x, 0)[:-1]"),
    *("xp.cumprod(x, 0)[:-1]", "xp.where(xp.isfinite(x), xp.fori_loop(0, 2, lambda i, v: xp.sin(v) * v, x), 1)"),
    "xp.scan(lambda c, row: (c * x[0] + row, c * row), x[0], x)[1][:-1]",
    "(x.reshape(x.shape[0], -1) @ x[:1].reshape(-1, 1))[:-1] * x[:-1].reshape(x.shape[0] - 1, -1)",
    "(xp.linalg.norm(x.reshape(x.shape[0], -1), axis=1) ** 2)[:-1]",
)
ENDS = _lines("(weights(xp, x) * x).sum()", "(weights(xp, x) * x).sum()", "xp.sin(x + 0.5).sum()")

KINDS = ("zeros", "ties", "equal values", "nearly equal values", "low rank", "scaled", "not finite", "generic")
_SPECTRAL = KINDS[2:5]
_MAX_MAGNITUDE = 100


def weights(xp, x):
    return ((xp.arange(x.size) ** 2 % 11 - 4.5) / 4).reshape(x.shape)


@functools.cache
def _code(text):
    return compile(text, "<special>", "exec")


def run(line, xp, x):
    scope = {"xp": xp, "x": x, "weights": weights}
    exec(_code(line.text), scope)
    return scope["x"]


@dataclass(frozen=True)
class Program:
    lines: tuple[Line, ...]
    point: np.ndarray
    # That of the point, and of the directions in which it is moved.
    scale: float = 1.0

    def __call__(self, xp, x):
        with np.errstate(all="ignore"):
            return functools.reduce(lambda x, line: run(line, xp, x), self.lines, x)

    def is_moderate(self):
        """Whether NumPy gives finite numbers of about the size of 1 after each line."""
        x = self.point
        for line in self.lines:
            try:
                with np.errstate(all="ignore"):
                    x = np.asarray(run(line, NUMPY, x))
            except (ValueError, IndexError):
                return False
            if not np.all(abs(x) < _MAX_MAGNITUDE) or min(x.shape, default=2) < 2:
                return False
        return True

    def __str__(self):
        body = "".join(f"    {part}\n" for line in self.lines for part in line.text.split("; "))
        helper = inspect.getsource(weights) if "weights" in body else ""
        return f"{helper}def f(x, xp=tfc):\n{body}    return x\nx = np.array({self.point.tolist()})"


def _orthogonal(choose, size):
    """The identity, a permutation, or a reflection. Only the last is rounded, and not for every size."""
    if choose.random() < 0.5:
        return np.eye(size)[choose.sample(range(size), size)] if choose.random() < 0.5 else np.eye(size)
    v = np.array([choose.choice([1, -1, 1, 2]) for _ in range(size)])
    return np.eye(size) - 2 * np.outer(v, v) / (v @ v)


def _with_spectrum(choose, shape, kind):
    values = np.array(choose.sample([0.5, 1, 1.5, 2, 3], min(shape)), float)
    if kind == "low rank":
        values[choose.randrange(1, len(values)) :] = 0
    else:
        values[1 : choose.randint(2, len(values))] = values[0]
        values[0] += choose.choice([1e-14, 1e-11, 1e-8]) if kind == "nearly equal values" else 0
    left = _orthogonal(choose, shape[0])
    right = left if shape[0] == shape[1] and choose.random() < 0.7 else _orthogonal(choose, shape[1])
    return (left[:, : len(values)] * values) @ right[:, : len(values)].T


def _point(choose, kind):
    shape = choose.choice([(3, 3), (3, 3), (2, 2), (4, 3), (2, 3), *([] if kind in _SPECTRAL else [(4,), (4,), (3,)])])
    if kind in _SPECTRAL:
        return _with_spectrum(choose, shape, kind)
    x = np.array([round(choose.uniform(-2, 2), 4) for _ in range(np.prod(shape))]).reshape(shape)
    if kind in ("zeros", "ties"):
        some = np.array([choose.random() < 0.5 for _ in range(x.size)]).reshape(shape)
        x[choose.choice([some, some, 0, (..., 0), ...])] = 0 if kind == "zeros" else choose.choice([1, -0.5, 2])
    if kind == "not finite":
        x.flat[-1] = choose.choice([np.nan, np.inf, -np.inf])
    return x


def _tables(x):
    anywhere = [ELEMENTWISE, ELEMENTWISE, KINKS, KINKS, MASKS, ALONG_AXES, ALONG_AXES, LOOPS]
    return anywhere + ([OF_VECTORS] if x.ndim == 1 else [CONTRACTIONS, _factorisations(x), _factorisations(x)])


def _factorisations(x):
    return FACTORISATIONS + (OF_SQUARES if x.shape[0] == x.shape[1] else [])


def _first_line(choose, kind, point, scale):
    """The one that meets the special point."""
    if kind == "not finite":
        return choose.choice(UNMASKING)
    table = _factorisations(point) if kind in _SPECTRAL else choose.choice(_tables(point))
    if scale == 1:
        return choose.choice(table)
    line = choose.choice([line for line in table if line.degree is not None] or _lines(("x", 1)))
    return line._replace(text=f"{line.text}; x = x / {scale**line.degree:g}") if line.degree else line


def write(seed, kind=None):
    """Seeds take the kinds of point in turn. A scaled point is of one of the other kinds too."""
    choose, kind, scale = random.Random(seed), kind or KINDS[seed % len(KINDS)], 1.0
    if kind == "scaled":
        kind, scale = choose.choice(["generic", "generic", *KINDS[:5]]), choose.choice([1e150, 1e-150])
    point, length = _point(choose, kind) * scale, choose.choice([1, 1, 2, 2, 3, 4])
    lines = ()
    while len(lines) < length:
        if lines:
            line = choose.choice(choose.choice(_tables(Program(lines, point)(NUMPY, point))))
        else:
            line = _first_line(choose, kind, point, scale)
        if Program((*lines, line), point).is_moderate():
            lines += (line,)
    return Program((*lines, choose.choice(ENDS)), point, scale)
