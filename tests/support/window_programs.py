"""Programs that read and write parts of arrays, for tfc and for NumPy.

Each takes a matrix and a vector as long as a row.
"""

from types import SimpleNamespace

import numpy as np
from numpy import s_

import tfc


def _set(a, key, values):
    a = np.array(a)
    a[key] = values
    return a


def _add(a, key, values):
    a = np.array(a)
    np.add.at(a, key, values)
    return a


def _loop(first, last, body, state):
    for i in range(first, last):
        state = body(i, state)
    return state


def _until(first, last, body, state):
    return tfc.while_loop(lambda s: s[0] < last, lambda s: (s[0] + 1, body(*s)), (first, state))[1]


NUMPY = SimpleNamespace(
    xp=np, set=_set, add=_add, loop=_loop, until=_loop, cond=lambda holds, yes, no: yes() if holds else no()
)
TFC = SimpleNamespace(
    xp=tfc,
    set=lambda a, key, values: a.at[key].set(values),
    add=lambda a, key, values: a.at[key].add(values),
    loop=tfc.fori_loop,
    until=_until,
    cond=tfc.cond,
)


def rows(lib, a, v):
    return lib.loop(0, a.shape[0], lambda i, a: lib.set(a, i, v * i), a)


def inner_rows(lib, a, v):
    return lib.loop(1, a.shape[0], lambda i, a: lib.set(a, s_[i, 1:-1], a[i - 1, 2:] * v[:-2]), a)


def columns(lib, a, v):
    return lib.loop(1, a.shape[1], lambda i, a: lib.set(a, s_[:, i], np.sin(a[::-1, i - 1]) * v[i]), a)


def with_gaps(lib, a, v):
    def step(i, a):
        return lib.add(lib.set(a, s_[i, ::-2], v[::2] * a[i - 1, ::2]), s_[1::2, -1 - i % 2], v[0])

    return lib.loop(0, a.shape[0], step, a)


def elements(lib, a, v):
    def row(i, a):
        return lib.loop(1, a.shape[1], lambda j, a: lib.set(a, (i, j), np.sin(a[i - 1, j] + a[i][j - 1]) * v[j]), a)

    return lib.loop(1, a.shape[0], row, a)


def two_statements(lib, a, v):
    def step(i, a):
        a = lib.set(a, i, np.sin(a[i - 1]))
        return lib.add(lib.set(a, i - 1, a[i - 1] + v * a[i]), 0, v)

    return lib.loop(1, a.shape[0], step, a)


def until(lib, a, v):
    return lib.until(1, a.shape[0], lambda i, a: lib.add(a, i, np.sin(a[i - 1]) * v), a)


def swaps(lib, a, v):
    """The old rows are read after the first write."""

    def step(i, a):
        return lib.set(lib.set(lib.set(a, i, a[0] * v), 0, a[i]), -1, a[1])

    return lib.loop(0, a.shape[0], step, a)


def reads(lib, a, v):
    def row(i, total):
        total = lib.loop(0, v.shape[0] - 1, lambda j, t: t + v[j] * v[j + 1] * a[i, j], total)
        return total + (a[i, 1:] * a.T[:-1, i]).sum() + a.reshape(-1)[i] * a[::-1][i][0]

    return lib.loop(0, a.shape[0], row, 0.0)


def reads_of_views(lib, a, v):
    """The views are made outside the loop."""
    turned, inner, ones = a.T, a[::-1, 1:], lib.xp.ones(a.shape)
    return lib.loop(0, 4, lambda i, total: total + turned[i].sum() * (inner[i] @ v[1:]) * ones[i, i], 0.0)


def reads_of_a_carry(lib, a, v):
    def row(i, state):
        a, total = lib.loop(0, v.shape[0], lambda j, s: (s[0], s[1] + s[0][i, j] * v[j]), state)
        return lib.set(a, (i, 0), np.sin(total)), total

    a, total = lib.loop(0, a.shape[0], row, (a, 0.0))
    return a * total


def branches(lib, a, v):
    def step(i, a):
        a = lib.cond(i % 2 == 0, lambda: lib.set(a, i, np.sin(a[i - 1]) + v), lambda: a)
        return lib.cond(i % 3 == 0, lambda: lib.add(a, (i, 0), v[1]), lambda: lib.set(a, s_[0, 1:], v[:-1]))

    return lib.loop(0, a.shape[0], step, a)


def views(lib, a, v):
    """Each reads a view, updates that, and writes it back."""

    def step(i, a):
        a = lib.set(a, i, lib.set(a[i], i % 2, v[0] * a[i - 1][1]))
        a = lib.set(a, s_[:0:-1], lib.add(a[:0:-1], (i - 1, 2), v[1]))
        a = lib.set(a.T, s_[1:, i], v[1:] * a[0, :-1]).T
        return lib.add(a.reshape(-1), 2 * i, v[2] * a.reshape(-1)[i]).reshape(a.shape)

    return lib.loop(1, a.shape[0], step, a)


def in_place(lib, a, v):
    """In NumPy's own syntax."""

    def step(i, a):
        row = a[i, 1:]
        row[i % 2] *= a[i - 1][0]
        a[i] += v * row[0]
        a.T[::-1][1:, i] -= np.sin(a[i - 1, 1:])
        a.reshape(-1)[i] = row[1]
        lib.cond(i % 2 == 0, lambda: a.__setitem__((i, 1), np.sin(a[i, 0])), lambda: None)
        return a

    return lib.loop(1, a.shape[0], step, a.copy())


def index_arrays(lib, a, v):
    def step(i, a):
        chosen = i // np.array([1, 2, 1])
        return lib.set(a, (chosen, s_[1:]), a[chosen - 1, :-1] * v[:3, None])

    return lib.loop(0, a.shape[0], step, a)


def unrolled(lib, a, v):
    total = 0.0
    for i in range(1, 4):
        a = lib.set(a, i, np.sin(a[i - 1]) * v)
        a = lib.set(a, s_[i, 1:], a[i, 1:] + a[0, 0])
        a = lib.set(lib.set(a, s_[:, 0], a[:, i]), s_[:, i], a[:, 0])
        a = lib.set(a.T, (i, 0), v[i] * v[i - 1]).T
        total += a[i, i]
    return lib.set(a, (0, 0), total)


def overlaps(lib, a, v):
    a = lib.set(np.cumsum(a * v, 0), s_[1:], a[:-1])
    for to, source in [(s_[1:], s_[:-1]), (s_[:, :-1], s_[:, 1:]), (s_[1:], s_[:0:-1]), (s_[:3, :3], s_[2::-1, 1:4])]:
        a = lib.set(a, to, a[source] * 1.5)
    a = lib.set(lib.set(a, s_[:3, :3], a[:3, :3].T), s_[1:], a[1:] - a[1])
    return lib.loop(0, 3, lambda i, a: lib.add(lib.set(a, s_[1:], a[:-1]), i, a[i, ::-1]), a)


def old_values(lib, a, v):
    """Every array is still read after it has been updated, by a kernel, a branch, a loop or the caller."""
    a = np.cumsum(a * v, 0)
    b = lib.set(a, 0, v)
    c = lib.set(b, 1, a[0] + b.sum(0))
    kept = lib.cond(v[0] > 0, lambda: c, lambda: b)
    d, e = lib.set(c, 2, v), lib.set(kept, 0, 2 * v)
    f, g = lib.loop(0, 3, lambda i, s: (lib.set(s[0], i, s[1][i - 1] + d[i]), s[0]), (d, d))
    h, same = lib.loop(0, 2, lambda i, s: (lib.cond(i > 0, lambda: lib.set(s[0], i, v), lambda: e), s[1]), (f, g))
    flat = h.reshape(-1)
    return a + b * c[0] + d + e * kept + lib.set(same, 0, 1.0) * g + lib.set(h, 1, 3.0) * flat[::-1].reshape(a.shape)


def after_regions(lib, a, v):
    """What a branch or an inner loop has made is changed in place, and carried on."""

    def step(i, state):
        a = lib.cond(i % 2 == 0, lambda: np.sin(state[0]), lambda: state[0] * v)
        b = lib.loop(0, 2, lambda j, b: lib.add(b, j, v), state[1] * v)
        return lib.set(a, i, v), lib.set(b, i, a[0])

    return sum(lib.loop(0, 3, step, (a, a)))


# A step of these costs what it touches, and so does a step of their gradients.
LOCAL = [
    *(rows, inner_rows, columns, with_gaps, elements, two_statements, until, swaps, reads),
    *(reads_of_views, reads_of_a_carry, branches, views, in_place, index_arrays),
]
PROGRAMS = [*LOCAL, unrolled, overlaps, old_values, after_regions]
