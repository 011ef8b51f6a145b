"""NumPy's functions that only read values, to print or to save them. They get NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tfc.frontend.core.array import Array
from tfc.frontend.core.dispatch import numpy_function


def _readable(x: Any) -> Any:
    return x._known("printed or saved") if isinstance(x, Array) else x


def _read(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return function(*map(_readable, args), **{name: _readable(value) for name, value in kwargs.items()})


for _function in (np.array2string, np.array_repr, np.array_str, np.save, np.savetxt, np.savez, np.savez_compressed):
    numpy_function(partial(_read, _function), _function.__name__)
