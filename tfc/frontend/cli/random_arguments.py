"""Made-up arguments, for the types of a signature."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from tfc.ir import dims
from tfc.ir.errors import ArgumentError, LimitError
from tfc.ir.types import TensorType

DEFAULT_SIZE = 100


def choose_sizes(settings: Sequence[str], types: Iterable[TensorType]) -> dict[str, int]:
    sizes = dict.fromkeys(sorted(dims.symbols(size for type in types for size in type.shape)), DEFAULT_SIZE)
    for setting in settings:
        name, _, value = (part.strip() for part in setting.partition("="))
        if name not in sizes or not value.isdecimal():
            hint = f"Write a name and a whole number, as in n=1000. The names are: {', '.join(sizes) or 'none'}."
            raise ArgumentError(f"--size is {setting!r}", hint)
        sizes[name] = int(value)
    return sizes


def random_arguments(types: Iterable[TensorType], sizes: dict[str, int]) -> list[np.ndarray | np.generic]:
    """Floats are random in [0, 1), and the others are zero."""
    random = np.random.default_rng(0)

    def filled(type: TensorType) -> np.ndarray | np.generic:
        shape = [dims.estimate(size) for size in type.substitute(sizes).shape]
        try:
            array = np.asarray(random.random(shape) * (type.dtype.kind in "fc"), type.dtype)
        except (MemoryError, ValueError) as error:
            raise LimitError(f"cannot make an argument of {type}: {error}", "Give other sizes with --size.") from None
        return array if shape else array[()]

    return list(map(filled, types))
