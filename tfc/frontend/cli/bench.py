"""`tfc bench`."""

from __future__ import annotations

import statistics
import time
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from tfc.frontend.cli.files import show, split_function
from tfc.frontend.cli.model import choose_functions, open_model, running_user_code
from tfc.frontend.core import pytrees
from tfc.frontend.jit.jitted import Jitted
from tfc.ir import dims
from tfc.ir.errors import ArgumentError, LimitError
from tfc.ir.types import TensorType

_DEFAULT_SIZE = 100


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL.py[:FUNCTION]")],
    size: Annotated[list[str] | None, typer.Option(help=f"As in n=1000. Default: {_DEFAULT_SIZE} for each.")] = None,
    arg: Annotated[list[str] | None, typer.Option(help='The type of the next argument, as in "f64[n, d]".')] = None,
    target: Annotated[str | None, typer.Option(help="Default: the function's own.")] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to keep calling each function.")] = 1.0,
) -> None:
    """Time the functions that `tfc compile` would compile, on random floats in [0, 1) and integer zeros."""
    path, name = split_function(model)
    with open_model(path) as namespace:
        _time_all(path, choose_functions(path, namespace, name, arg or []), size or [], target, seconds)


def _time_all(path: Path, functions: dict[str, Jitted], size: list[str], target: str | None, seconds: float) -> None:
    specs = [spec for f in functions.values() for entry in f.parameters.entries or () for spec in entry.specs if spec]
    sizes = _sizes(size, dims.symbols(each for spec in specs for each in spec.shape))
    for name, function in functions.items():
        if target is not None:
            function = Jitted(function.function, **function.options | {"target": target, "arch": None})
        arguments = _arguments(function, sizes)
        with running_user_code(path):
            first, *times = _times(function, arguments, seconds)
        types = ", ".join(str(TensorType(x.dtype, x.shape)) for x in pytrees.flatten(arguments)[0])
        show(f"{name}({types}) on {function.target.arch}\n  first call: {_shown(first)}")
        show(f"  {len(times)} more: median {_shown(statistics.median(times))}, fastest {_shown(min(times))}")


def _sizes(settings: list[str], names: frozenset[str]) -> dict[str, int]:
    sizes = dict.fromkeys(sorted(names), _DEFAULT_SIZE)
    for setting in settings:
        name, _, value = (part.strip() for part in setting.partition("="))
        if name not in names or not value.isdecimal():
            hint = f"Write a name and a whole number, as in n=1000. The names are: {', '.join(sizes) or 'none'}."
            raise ArgumentError(f"--size is {setting!r}", hint)
        sizes[name] = int(value)
    return sizes


def _arguments(function: Jitted, sizes: dict[str, int]) -> list[object]:
    random = np.random.default_rng(0)

    def filled(type: TensorType) -> np.ndarray:
        shape = [dims.estimate(size) for size in type.substitute(sizes).shape]
        try:
            return np.asarray(random.random(shape) * (type.dtype.kind in "fc"), type.dtype)
        except (MemoryError, ValueError) as error:
            raise LimitError(f"cannot make an argument of {type}: {error}", "Give other sizes with --size.") from None

    return [
        entry.nesting.unflatten(filled(TensorType(spec.dtype, spec.shape)) for spec in entry.specs)  # type: ignore
        for entry in function.parameters.entries or ()
    ]


def _times(function: Jitted, arguments: list[object], seconds: float) -> list[float]:
    times, spent = list[float](), 0.0
    while len(times) < 2 or spent < seconds:
        start = time.perf_counter()
        function(*arguments)
        times.append(time.perf_counter() - start)
        spent += times[-1] * (len(times) > 1)
    return times


def _shown(seconds: float) -> str:
    factor, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{factor * seconds:.3g} {unit}"
