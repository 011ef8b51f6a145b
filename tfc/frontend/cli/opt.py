"""`tfc opt`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

from tfc.codegen.lowering import lower_to_stablehlo
from tfc.codegen.stages import STAGES, text_after
from tfc.frontend.cli.files import check_output, write_output
from tfc.frontend.driver.compilation import resolve_target
from tfc.ir.errors import ArgumentError, IRError
from tfc.ir.module import Module
from tfc.ir.verifier import verify
from tfc.passes.pipeline import PASSES, ModulePass, run_passes

_LOWER = "--lower-to-stablehlo"
_FLAGS = {f"--{name}{'[=wrt=0,1]' * entry.takes_wrt}": entry.summary for name, entry in PASSES.items()}
_FLAGS[_LOWER] = "leave the tfc dialect; it comes last"
_FLAGS |= {f"--{stage}[=TARGET:ARCH]": f"{summary}; it comes last" for stage, summary in STAGES.items()}
PASS_HELP = "\b\nPasses, run in the order given:\n" + "\n".join(f"  {flag:29}{text}" for flag, text in _FLAGS.items())


def command(
    arguments: Annotated[list[str], typer.Argument(metavar="FILE.mlir --PASS...")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Default: standard output.")] = None,
    locations: Annotated[bool, typer.Option("--locations", help="Print the source line of each op.")] = False,
) -> None:
    """Verify a module of the tfc dialect, run passes on it, and print it. The file - is standard input."""
    flags = [argument for argument in arguments if argument.startswith("--")]
    files = [argument for argument in arguments if argument not in flags]
    if len(files) != 1:
        raise ArgumentError(f"tfc opt takes one file, and was given {len(files)}")
    stage, _, target = (flags[-1] if flags else "").removeprefix("--").partition("=")
    lowers = flags[-1:] == [_LOWER] or stage in STAGES
    passes = [_create(flag) for flag in flags[: len(flags) - lowers]]
    check_output(output, [0 if files[0] == "-" else Path(files[0])])
    module = Module.parse(_read(files[0]), files[0])
    run_passes(module, [verify, *(step for each in passes for step in (each, verify))])
    if stage in STAGES:
        text = text_after(stage, lower_to_stablehlo(module), resolve_target(*(target or "cpu").split(":", 1)))
    else:
        text = (Module(lower_to_stablehlo(module)) if lowers else module).text(locations)
    write_output(output, text.encode())


def _create(flag: str) -> ModulePass:
    name, _, option = flag.removeprefix("--").partition("=")
    if name not in PASSES or (option and not PASSES[name].takes_wrt):
        hint = f"The passes are {', '.join(_FLAGS)}. One from {_LOWER} on comes last."
        raise ArgumentError(f"there is no pass {flag} here", hint)
    return PASSES[name].create(option.removeprefix("wrt="))


def _read(file: str) -> str:
    try:
        return (sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise IRError(f"cannot read {file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise IRError(f"{file} is not UTF-8 text", "Save it as UTF-8.") from None
