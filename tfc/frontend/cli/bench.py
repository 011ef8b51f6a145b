"""`tfc bench`."""

from __future__ import annotations

import copy
import math
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from tfc.frontend.cli import gradients
from tfc.frontend.cli.calls import Call, call_of_artifact, call_of_model, leaves_for, on_target, only_function
from tfc.frontend.cli.files import is_model, show, split_function
from tfc.frontend.cli.inputs import HELP, Inputs, read_inputs, refuse_option
from tfc.frontend.cli.model import choose_function, choose_functions, open_model, refuse_for_artifact, running_user_code
from tfc.frontend.cli.random_arguments import DEFAULT_SIZE, choose_sizes, random_arguments
from tfc.frontend.cli.timings import format_profile, format_time
from tfc.frontend.core import pytrees
from tfc.frontend.jit.artifact import load
from tfc.frontend.jit.jitted import Jitted
from tfc.frontend.profiling.profiled import Profiled, check_target
from tfc.ir.errors import ArgumentError
from tfc.ir.types import TensorType

# It gives some hundreds of samples.
_LEAST_SECONDS_SAMPLED = 0.25


def command(
    file: Annotated[str, typer.Argument(metavar="MODEL.py|MODEL.vmfb[:FUNCTION]")],
    inputs: Annotated[list[str] | None, typer.Argument(help=f"{HELP} Default: made up from the signature.")] = None,
    size: Annotated[list[str] | None, typer.Option(help=f"As in n=1000. Default: {DEFAULT_SIZE} for each.")] = None,
    arg: Annotated[list[str] | None, typer.Option(help='The type of the next argument, as in "f64[n, d]".')] = None,
    grad: Annotated[str | None, typer.Option(help=gradients.HELP)] = None,
    target: Annotated[str | None, typer.Option(help="Default: the function's own.")] = None,
    seconds: Annotated[float, typer.Option(min=0, help="How long to keep calling each function.")] = 1.0,
    profile: Annotated[bool, typer.Option("--profile", help="Measure the time of each line, on the CPU.")] = False,
) -> None:
    """Time the functions of a Python file or of an artefact, by default on random floats and integer zeros."""
    refuse_option(file)
    path, name = split_function(file)
    given = read_inputs(inputs) if inputs else None
    if given and (size or arg):
        raise ArgumentError(f"{'--size' if size else '--arg'} is for made-up arguments, and inputs are given too")
    if not math.isfinite(seconds):
        raise ArgumentError(f"--seconds is {seconds}", "Give a finite number.")
    if not is_model(path):
        refuse_for_artifact(path, arg=arg, grad=grad, target=target, profile=profile or None)
        for each, arch, call in _calls_of_artifact(path, name, given, size or []):
            _show_times(each, arch, call, _times(_with_own_arguments(call), seconds))
        return
    with open_model(path) as namespace:
        with running_user_code(path):
            if given:
                calls = _calls_on_inputs(*choose_function(path, namespace, name), given, target, grad)
            else:
                functions = choose_functions(path, namespace, name, arg or [])
                calls = _calls_on_random_arguments(functions, size or [], target, grad)
        for call in calls.values() if profile else ():
            check_target(call.function.options["target"])
        for name, call in calls.items():
            with running_user_code(path):
                times = _times(_with_own_arguments(call), seconds)
            _show_times(name, call.function.target.arch, call, times)
            if profile:
                _profile(path, call, max(seconds, _LEAST_SECONDS_SAMPLED))


def _calls_of_artifact(
    path: Path, name: str | None, given: Inputs | None, size: list[str]
) -> Iterator[tuple[str, str, Call]]:
    artifact = load(path)
    if name is None and given:
        name = only_function(path, artifact)
        names = [each for each in artifact if each in (name, f"{name}_value_and_grad")]
    else:
        names = [name] if name else list(artifact)
    sizes = choose_sizes(size, (type for each in names for type in artifact[each].entry.interface.inputs))
    for each in names:
        function, entry = artifact[each], artifact[each].entry
        if given:
            leaves = leaves_for(function, given)
        else:
            leaves = dict(zip(function.argument_names, random_arguments(entry.interface.inputs, sizes)))
        yield each, entry.executable.requirements.arch, call_of_artifact(function, leaves)


def _calls_on_inputs(name: str, function: Any, given: Inputs, target: str | None, grad: str | None) -> dict[str, Call]:
    call = call_of_model(name, function, given, target)
    return {key: call._replace(function=f) for key, f in gradients.with_gradients({name: call.function}, grad).items()}


def _calls_on_random_arguments(
    functions: dict[str, Jitted], size: list[str], target: str | None, grad: str | None
) -> dict[str, Call]:
    functions = gradients.with_gradients({name: on_target(f, target) for name, f in functions.items()}, grad)
    sizes, calls = choose_sizes(size, (type for f in functions.values() for type in _types_of(f))), {}
    for name, function in functions.items():
        leaves, entries = iter(random_arguments(_types_of(function), sizes)), function.parameters.entries or ()
        calls[name] = Call(function, tuple(x.nesting.unflatten([next(leaves) for _ in x.specs]) for x in entries), {})
    return calls


def _types_of(function: Jitted) -> list[TensorType]:
    specs = (spec for entry in function.parameters.entries or () for spec in entry.specs)
    return [TensorType(spec.dtype, spec.shape) for spec in specs if spec and spec.dtype is not None]


def _with_own_arguments(call: Call) -> Call:
    """A function may change them, and each timing should start from the same values."""
    return Call(call.function, *copy.deepcopy((call.args, call.kwargs)))


def _times(call: Call, seconds: float, least: int = 2) -> list[float]:
    """The `seconds` count from the last of the `least` calls on."""
    (function, args, kwargs), times, spent = call, list[float](), 0.0
    while len(times) < least or spent < seconds:
        start = time.perf_counter()
        function(*args, **kwargs)
        times.append(time.perf_counter() - start)
        spent += times[-1] * (len(times) >= least)
    return times


def _show_times(name: str, arch: str, call: Call, times: list[float]) -> None:
    leaves, (first, *later) = pytrees.flatten((call.args, call.kwargs))[0], times
    types = (TensorType(x.dtype, x.shape) if isinstance(x, np.ndarray | np.generic) else x for x in leaves)
    show(f"{name}({', '.join(map(str, types))}) on {arch}\n  first call: {format_time(first)}")
    show(f"  {len(later)} more: median {format_time(statistics.median(later))}, fastest {format_time(min(later))}")


def _profile(path: Path, call: Call, seconds: float) -> None:
    call = _with_own_arguments(call._replace(function=(profiled := Profiled(call.function))))
    with running_user_code(path):
        profiled(*call.args, **call.kwargs)
        with profiled.sampled() as samples:
            times = _times(call, seconds, least=1)
    for line in format_profile(samples, statistics.median(times)):
        show(f"  {line}")
