"""`tfc compile`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from tfc.codegen.toolchain.target import KINDS
from tfc.frontend.cli.files import check_output, split_function, write_output
from tfc.frontend.cli.model import choose_functions, open_model, running_user_code
from tfc.frontend.cli.reads import watching_reads
from tfc.frontend.driver.compilation import STAGES, resolve_target
from tfc.frontend.jit.export import export
from tfc.frontend.jit.jitted import Jitted, jit
from tfc.frontend.transforms.derivatives import value_and_grad
from tfc.ir.errors import ArgumentError
from tfc.runtime.seal import seal

_DEVICE_CODE = {"ptx": "cuda", "spirv": "vulkan"}
_SUFFIXES = {"vmfb": ".vmfb", "spirv": ".spv"}
_OUTPUTS = ("vmfb", *STAGES, *_DEVICE_CODE)


def command(
    model: Annotated[str, typer.Argument(metavar="MODEL.py[:FUNCTION]")],
    target: Annotated[str, typer.Option(help=f"One of {', '.join(KINDS)}.")] = "cpu",
    arch: Annotated[
        str | None, typer.Option(help="Such as x86-64-v3, sm_90 or rdna3. Default: this machine's, but sm_80 for CUDA.")
    ] = None,
    arg: Annotated[list[str] | None, typer.Option(help='The type of the next argument, as in "f64[n, d]".')] = None,
    grad: Annotated[str | None, typer.Option(help="Add FUNCTION_value_and_grad, for these arguments: 0,1.")] = None,
    emit: Annotated[str, typer.Option(help=f"One of {', '.join(_OUTPUTS)}.")] = "vmfb",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Default: MODEL.vmfb, MODEL.spv, or for text, standard output."),
    ] = None,
) -> None:
    """Compile every jitted function of a file that has a full signature, or the one that is named."""
    resolved = resolve_target(target, arch)
    if emit not in _OUTPUTS:
        raise ArgumentError(f"--emit is {emit!r}", f"Use one of {', '.join(_OUTPUTS)}.")
    if _DEVICE_CODE.get(emit, target) != target:
        raise ArgumentError(f"the target {target} has no {emit}", f"Add --target {_DEVICE_CODE[emit]}.")
    path, name = split_function(model)
    if output is None and emit in _SUFFIXES and path.name:
        output = path.with_suffix(_SUFFIXES[emit])
    if os.path.isfile(path):  # Otherwise the missing model is the error to give.
        check_output(output, [path])
    # Users' rules are traced in the passes, so the model's code may run until the very end.
    with watching_reads() as inputs, open_model(path) as namespace, running_user_code(path):
        functions = choose_functions(path, namespace, name, arg or [])
        compilation = export(functions if grad is None else _with_gradients(functions, grad), resolved)
        if emit == "vmfb":
            data = seal(*compilation.binary())
        else:
            data = compilation.device_code() if emit in _DEVICE_CODE else compilation.text(emit).encode()
    check_output(output, inputs)
    write_output(output, data)


def _with_gradients(functions: dict[str, Jitted], positions: str) -> dict[str, Jitted]:
    scalar = {key: f for key, f in functions.items() if [t.shape for t in f.lower().function.output_types] == [()]}
    # If none is scalar, the error of the first says so.
    chosen = scalar or functions
    return functions | {f"{key}_value_and_grad": _with_gradient(f, positions) for key, f in chosen.items()}


def _with_gradient(function: Jitted, positions: str) -> Jitted:
    try:
        numbers = tuple(int(number) for number in positions.split(","))
    except ValueError:
        raise ArgumentError(f"--grad is {positions!r}", "Give the positions of arguments, as in --grad 0,1.") from None
    return jit(value_and_grad(function, numbers[0] if len(numbers) == 1 else numbers), **function.options)
