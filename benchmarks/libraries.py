"""The functions that the formulas use, in each library. A peer is imported only when it is asked for."""

from functools import partial

import numpy as np
import scipy.linalg
import scipy.special

import tfc


class _Library:
    """A module, with other functions where it lacks one or does not take NumPy's arguments."""

    def __init__(self, module, **others):
        vars(self).update(others, _module=module)

    def __getattr__(self, name):
        return getattr(self._module, name)


def _loop_in_python(start, stop, step, state):
    for i in range(start, stop):
        state = step(i, state)
    return state


def _scan_in_python(stack, step, carry, xs):
    rows = []
    for x in xs:
        carry, row = step(carry, x)
        rows.append(row)
    return carry, stack(rows)


def _add_in_numpy(table, rows, updates):
    result = table.copy()
    np.add.at(result, rows, updates)
    return result


def _like_jax(module, special, scan, fori_loop, solve_triangular):
    return _Library(
        module,
        softmax=special.softmax,
        logsumexp=special.logsumexp,
        relu=lambda x: module.maximum(x, 0),
        take=lambda table, rows: table[rows],
        add_at=lambda table, rows, updates: table.at[rows].add(updates),
        scan=scan,
        fori_loop=fori_loop,
        solve_lower=partial(solve_triangular, lower=True),
    )


TFC = _like_jax(tfc, tfc.special, tfc.scan, tfc.fori_loop, tfc.linalg.solve_triangular)
NUMPY = _like_jax(np, scipy.special, partial(_scan_in_python, np.stack), _loop_in_python, scipy.linalg.solve_triangular)
NUMPY.add_at, NUMPY.transpose = _add_in_numpy, lambda x, axes: x.transpose(axes).copy()
NUMPY.take = lambda table, rows: table.take(rows, 0)


def of_jax():
    import jax

    return _like_jax(jax.numpy, jax.nn, jax.lax.scan, jax.lax.fori_loop, jax.scipy.linalg.solve_triangular)


def of_torch():
    import torch

    return _Library(
        torch,
        transpose=lambda x, axes: x.permute(axes).contiguous(),
        softmax=torch.softmax,
        logsumexp=torch.logsumexp,
        relu=torch.relu,
        take=lambda table, rows: table.index_select(0, rows),
        add_at=lambda table, rows, updates: table.index_add(0, rows, updates),
        scan=partial(_scan_in_python, torch.stack),
        fori_loop=_loop_in_python,
        solve_lower=partial(torch.linalg.solve_triangular, upper=False),
        pad=lambda x, width: torch.nn.functional.pad(x, (width,) * (2 * x.ndim)),
        take_along_axis=lambda x, indices, axis: x.gather(axis, indices),
    )
