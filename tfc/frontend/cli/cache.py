"""`tfc cache`."""

from __future__ import annotations

import typer

from tfc.codegen.toolchain import cache
from tfc.frontend.cli.files import show
from tfc.ir.errors import ArtifactError

app = typer.Typer(help="The disk cache of compiled modules.", no_args_is_help=True, rich_markup_mode=None)


@app.command()
def info() -> None:
    """Show its folder and its size."""
    sizes = [status.st_size for _, status in cache.entries()]
    show(f"folder: {cache.folder()}\nentries: {len(sizes)}\nbytes: {sum(sizes)} of at most {cache.MAX_BYTES}")


@app.command()
def clear() -> None:
    """Remove every entry, and nothing else that is in the folder."""
    try:
        cache.clear()
    except OSError as error:
        raise ArtifactError(f"cannot clear {cache.folder()}: {error.strerror}") from None
