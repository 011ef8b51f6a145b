"""The functions that the formulas use, in each library. A peer is imported only when it is asked for."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import scipy.special

import tfc


def _library(module, **others):
    """The functions that the formulas use, with NumPy's arguments."""
    names = ("tanh", "exp", "sin", "sum", "transpose", "einsum", "linalg")
    return SimpleNamespace(**{name: getattr(module, name) for name in names} | others)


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


def _like_jax(module, special, scan):
    return _library(
        module,
        softmax=special.softmax,
        logsumexp=special.logsumexp,
        relu=lambda x: module.maximum(x, 0),
        take=lambda table, rows: table[rows],
        add_at=lambda table, rows, updates: table.at[rows].add(updates),
        scan=scan,
    )


TFC = _like_jax(tfc, tfc.special, tfc.scan)
NUMPY = _like_jax(np, scipy.special, partial(_scan_in_python, np.stack))
NUMPY.add_at, NUMPY.transpose = _add_in_numpy, lambda x, axes: x.transpose(axes).copy()
NUMPY.take = lambda table, rows: table.take(rows, 0)


def of_jax():
    import jax

    return _like_jax(jax.numpy, jax.nn, jax.lax.scan)


def of_torch():
    import torch

    return _library(
        torch,
        transpose=lambda x, axes: x.permute(axes).contiguous(),
        softmax=torch.softmax,
        logsumexp=torch.logsumexp,
        relu=torch.relu,
        take=lambda table, rows: table.index_select(0, rows),
        add_at=lambda table, rows, updates: table.index_add(0, rows, updates),
        scan=partial(_scan_in_python, torch.stack),
    )
