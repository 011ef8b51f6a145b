"""`tfc compile`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from tfc.frontend.artifact import describe_structure
from tfc.frontend.cli.files import split_function, write_output
from tfc.frontend.cli.model import choose_functions, load_model, running_user_code
from tfc.frontend.derivatives import value_and_grad
from tfc.frontend.jit import TARGETS, Jitted, jit
from tfc.frontend.program import STAGES, compile_functions, text_at_stage
from tfc.ir.errors import ArgumentError, DeviceError
from tfc.runtime.seal import seal

_OUTPUTS = ("vmfb", *STAGES)


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL.py[:FUNCTION]")],
    target: Annotated[str, typer.Option(help=f"One of {', '.join(TARGETS)}.")] = "cpu",
    arg: Annotated[list[str] | None, typer.Option(help='The type of the next argument, as in "f64[n, d]".')] = None,
    grad: Annotated[str | None, typer.Option(help="Add FUNCTION_value_and_grad, for these arguments: 0,1.")] = None,
    emit: Annotated[str, typer.Option(help=f"One of {', '.join(_OUTPUTS)}.")] = "vmfb",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: MODEL.vmfb, or for text, standard output.")
    ] = None,
) -> None:
    """Compile every jitted function of a file that has a full signature, or the one that is named."""
    if target not in TARGETS:
        raise DeviceError(f"there is no target {target!r}", f"The targets are {', '.join(TARGETS)}.")
    if emit not in _OUTPUTS:
        raise ArgumentError(f"--emit is {emit!r}", f"Use one of {', '.join(_OUTPUTS)}.")
    path, name = split_function(model)
    functions = choose_functions(path, load_model(path), name, arg or [])
    if grad is not None:
        functions |= {f"{key}_value_and_grad": _with_gradient(f, grad) for key, f in functions.items()}
    with running_user_code(path):
        lowered = {key: function.lower() for key, function in functions.items()}
    bodies = {key: each.function for key, each in lowered.items()}
    structures = {
        key: describe_structure(each.parameters, each.argument_names, each.structure) for key, each in lowered.items()
    }
    if emit == "vmfb":
        write_output(output or path.with_suffix(".vmfb"), seal(compile_functions(bodies, structures), {}), path)
    else:
        write_output(output, text_at_stage(emit, bodies, structures).encode(), path)


def _with_gradient(function: Jitted, positions: str) -> Jitted:
    try:
        numbers = tuple(int(number) for number in positions.split(","))
    except ValueError:
        raise ArgumentError(f"--grad is {positions!r}", "Give the positions of arguments, as in --grad 0,1.") from None
    return jit(value_and_grad(function, numbers[0] if len(numbers) == 1 else numbers), **function.options)
