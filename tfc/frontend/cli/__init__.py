"""The `tfc` command."""

from __future__ import annotations

import os
import sys
from typing import Annotated

import typer

import tfc
from tfc.frontend.cli import bench, cache, compile, describe, inputs, opt, run
from tfc.frontend.cli.files import show
from tfc.ir.errors import Error

_COMMAND_LINE_FOLDERS = os.path.dirname(typer.__file__)

app = typer.Typer(
    help="A differentiating compiler for scientific Python.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command("compile")(compile.command)
app.command("run", context_settings=inputs.SETTINGS)(run.command)
app.command("bench", context_settings=inputs.SETTINGS)(bench.command)
app.command("opt", epilog=opt.PASS_HELP, context_settings={"ignore_unknown_options": True})(opt.command)
app.command("inspect")(describe.inspect)
app.command("devices")(describe.devices)
app.add_typer(cache.app, name="cache")


def _show_version(is_asked: bool) -> None:
    if is_asked:
        show(f"tfc {tfc.__version__}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="tfc")
    except Error as error:
        if error.where is not None and error.where.file.startswith(_COMMAND_LINE_FOLDERS):
            error.where = None
        sys.exit(f"tfc.{type(error).__name__}: {error}")
