"""`tfc compile`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from tfc.codegen.toolchain.target import KINDS
from tfc.frontend.cli import gradients
from tfc.frontend.cli.files import check_output, is_standard_output, note, show, split_function, write_output
from tfc.frontend.cli.model import choose_functions, open_model, running_user_code
from tfc.frontend.cli.reads import watching_reads
from tfc.frontend.cli.signatures import describe_function
from tfc.frontend.driver.compilation import STAGES, Compilation, resolve_target
from tfc.frontend.jit.export import export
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
    grad: Annotated[str | None, typer.Option(help=gradients.HELP)] = None,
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
        compilation = export(gradients.with_gradients(functions, grad), resolved)
        if emit == "vmfb":
            data = seal(*compilation.binary())
        else:
            data = compilation.device_code() if emit in _DEVICE_CODE else compilation.text(emit).encode()
    check_output(output, inputs)
    is_printed = is_standard_output(output)
    write_output(output, data)
    summary = _summary("standard output" if is_printed else str(output), len(data), emit, compilation)
    (note if is_printed else show)("\n  ".join(summary))


def _summary(place: str, size: int, emit: str, compilation: Compilation) -> Iterator[str]:
    what, target = "an artefact" if emit == "vmfb" else f"the stage {emit}", compilation.target
    yield f"wrote {place}: {size:,} bytes, {what} for {target.kind} ({target.arch})"
    for name, function in compilation.functions.items():
        yield from describe_function(name, function.input_types, function.output_types, compilation.structures[name])
