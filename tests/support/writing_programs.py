"""NumPy functions that change arrays in place. Each takes a 3x4 matrix `a`, a vector `v` of 4 and indices `k`."""

import numpy as np

A = np.random.default_rng(1).normal(size=(3, 4))
V = np.array([2.0, -3.0, 5.0, 0.5])
K = np.array([2, 0, 2, 1])
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


@program
def assignments(a, v, k):
    a[0] = v
    a[-1, 1:] = a[1, :-1] * 2
    a[:, ::-2] = v[:2]
    a[1, 2] = v[1] ** 2
    a[None, ..., 0] = 7
    a[2] = v[None, None]
    return a * v


@program
def index_arrays(a, v, k):
    a[k[:2]] = v
    a[k, k] = v * 3
    a[[0, 1], 1:3] *= v[:2]
    v[k] += 1
    a[np.array([True, False, True])] = 0.25
    return a.sum(0) * v


@program
def masks(a, v, k):
    a[a < 0] = v[0]
    v[v > 1] *= 3
    a[v[:3] > 0] = 1.5
    b = a * 2
    b[b > 1] = a[b > 1]
    return b


@program
def traced_positions(a, v, k):
    row = a[k[0]]
    row *= v
    a[k[1], 1:] = row[:-1]
    a[:, k[3]] += 1
    a[k[3] :, : k[0]] -= v[0]
    element = v[k[0]]
    element += 1
    return row + element


@program
def operators(a, v, k):
    a += v
    a -= 0.5
    a *= a
    a /= v
    v **= 2
    square = a[:, :3] * 1
    square @= square
    k //= 2
    k <<= 2
    k |= 1
    k ^= 6
    k &= 13
    k >>= 1
    k %= 5
    return square


@program
def dtypes_stay(a, v, k):
    narrow = v.astype(np.float32)
    narrow += np.ones(4)
    k[1:] = v[1:] * 1.3
    k += True
    flags = v > 0
    flags[0] = 0.0
    flags += flags
    return k, flags, narrow.dtype == np.float32


@program
def overlap(a, v, k):
    v[1:] += v[:-1]
    a[1:] = a[:-1]
    a[:, :3] += a[:, :3].T
    v[:] = v[::-1]
    a[0], a[1] = a[1], a[0]
    v[0], v[1] = v[1], v[0]
    return a + v


@program
def views_follow(a, v, k):
    column, turned, flat, back = a[:, 1], a.T, a.reshape(-1), a[::-1, ::2]
    turned[1] *= 3
    flat[5] = v[0]
    back[0] += column[:2]
    a *= 2
    return column, turned, flat, back


@program
def functions_that_give_views(a, v, k):
    np.flip(a, 1)[0, :2] = v[:2]
    np.swapaxes(a, 0, 1)[3] += 1
    np.moveaxis(a[None], 0, 2)[1] *= 2
    np.expand_dims(v, 0).squeeze()[1] = 4
    np.split(a, 2, axis=1)[1][...] -= v[:2]
    np.rot90(a)[0] += 10
    np.atleast_2d(v)[0, 2] *= v[3]
    np.einsum("ii->i", a[:, :3])[:] += 1
    np.einsum("ij->ji", a)[0] *= 2
    a.view()[0, 0] = 9
    a.conj()[1, 1] = 8
    for row in a:
        row /= 2
    return a * v


@program
def functions_that_have_nothing_to_do(a, v, k):
    np.diff(v, 0)[0] = 1
    np.linalg.matrix_power(a[:, :3], 1)[1] *= 2
    np.diff(v)[1] = 1
    return a * v


@program
def read_only_views_follow(a, v, k):
    seen = np.diag(a), np.broadcast_to(v, (2, 4)), np.lib.stride_tricks.sliding_window_view(v, 2), a.T.diagonal(1)
    a += 1
    v *= 2
    return seen


@program
def copies_stay_apart(a, v, k):
    copies = [a.copy(), np.copy(a), a.flatten(), +a, a.astype(a.dtype), a[[0, 1]], a.T.reshape(-1), a[:, ::2].ravel()]
    copies += [np.roll(v, 0), np.concatenate([v]), np.clip(v, None, None), a.sum(axis=()), np.tile(v, 1), v**1]
    copies += [np.conj(v), np.sort(v), v[::2].ravel(), a.flat[1:3], np.diag(v), np.pad(v, 0), np.resize(v, 4)]
    for each in copies:
        each[...] *= -2
    a += 1
    return np.concatenate([each.ravel() for each in copies])


@program
def layouts_decide(a, v, k):
    gaps, columns = a[:, ::2], a.T * 2
    gaps.reshape(-1)[1] = v[0]
    columns.reshape(-1)[0] = 100
    columns.T.reshape(-1)[1] = 200
    columns.ravel(order="F")[2] = 300
    columns.reshape(2, 2, 3)[1] += 1
    like, rows = np.zeros_like(columns), columns.copy()
    like.ravel()[0] = 1
    rows.ravel()[0] = 1
    a.reshape(4, 3, order="F")[0] = 5
    return columns, like, rows


@program
def parts_of_complex(a, v, k):
    z = a + 1j * v
    real, imaginary = z.real, z.imag
    real[0] = v
    z.imag *= 2
    z[1].real = 4
    imaginary[2, ::2] -= real[2, 1::2]
    z *= 1j
    a.real[0] = 1
    return z, real, imaginary


@program
def out_and_where(a, v, k):
    assert np.multiply(a, v, out=a) is a
    np.add(v, 1, v, where=v > 0)
    np.sqrt(a, out=a, where=a > 0)
    np.sin(v[0], out=a[0])
    np.sum(a, axis=0, out=v)
    np.matmul(a[:, :3], v[:3], out=a[:, 3])
    np.clip(v, -1, 1, out=v)
    np.cumsum(a[1], out=a[2])
    b = np.zeros_like(v)
    np.dot(a.T, a[:, 0], b)
    np.divmod(k, 2, out=(k, None))
    return b


@program
def ufuncs_at(a, v, k):
    np.add.at(a, k, v)
    np.subtract.at(v, k, a[0])
    np.multiply.at(a[0], k, v)
    np.maximum.at(a, (k, k), v)
    np.add.at(k, [0, 0], 1)
    return a


@program
def writers(a, v, k):
    np.put(a, [0, 5, -1], v[:2])
    np.put(a.T, k + 11, v, mode="wrap")
    np.copyto(a[0], v, where=v > 1)
    np.fill_diagonal(a, v[2:])
    np.putmask(a, a < 0, v[:3])
    np.place(v, v > 1, a[1, :1])
    np.put_along_axis(a, k[:3, None], v[3], 1)
    a.T.flat[::5] = 3
    a.flat[1] += 2
    return a


@program
def tall_diagonal(a, v, k):
    tall = np.concatenate([a.T, a.T])
    np.fill_diagonal(tall, v[0])
    np.fill_diagonal(tall[:, :2], v, wrap=True)
    return tall


@program
def methods(a, v, k):
    a.sort()
    a[:, 0].fill(v[1])
    v[1:].sort()
    a.T.sort(axis=1)
    v.put(0, 3.5)
    b = np.where(v > 3, np.inf, v)
    np.nan_to_num(b, copy=False, posinf=2.0)
    return b


@program
def setting_shape(a, v, k):
    b = a * 2
    row, alias = b[0], b
    b.shape = (2, 6)
    b[0, 1] = v[0]
    v.shape = (2, -1)
    return alias, row, v * 2


@program
def scalars_are_values(a, v, k):
    total = before = v.sum()
    total += 1
    element = v[0]
    element *= 2
    box = alias = np.zeros_like(total)
    box += total
    inside = v[1, ...]
    inside += 10
    return total, before, element, alias


@program
def old_values_stay(a, v, k):
    first = np.sin(v) * v
    v *= v
    second = np.exp(v[:2] / 10)
    v[0] = 0
    return first, second
