"""Random numbers from keys, with JAX's names. A key gives the same bits on every target, and outside `jit`."""

from tfc.random.continuous import normal, uniform
from tfc.random.discrete import bernoulli, categorical, randint
from tfc.random.keys import bits, fold_in, key, split
from tfc.random.selection import choice, permutation

PRNGKey = key

__all__ = [
    "PRNGKey",
    "bernoulli",
    "bits",
    "categorical",
    "choice",
    "fold_in",
    "key",
    "normal",
    "permutation",
    "randint",
    "split",
    "uniform",
]
