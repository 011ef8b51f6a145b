"""Running a model file, and choosing the functions to compile from it."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import inspect
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from tfc.codegen.toolchain import cache
from tfc.frontend.cli.packages import package_of
from tfc.frontend.jit.jitted import Jitted, jit
from tfc.ir.errors import Error, ModelError
from tfc.ir.source import SourceLine, is_user_file

_SIGNATURE_HINT = (
    'Decorate it with @tfc.jit(signature=("f64[n, d]", ...)), or give one --arg "f64[n, d]" for each argument.'
)


@contextmanager
def running_user_code(path: Path) -> Iterator[None]:
    """What the model prints stays out of the command's output, and what it raises becomes a `ModelError`."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except Error:
        raise
    except (Exception, SystemExit) as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_user_file(frame.filename)]
        where = SourceLine(frames[-1].filename, frames[-1].lineno or 1, frames[-1].name) if frames else None
        if isinstance(error, SyntaxError):
            where = SourceLine(error.filename or str(path), error.lineno or 1)
        hint = "Fix the model. Code that only a script should run goes under if __name__ == '__main__'."
        raise ModelError(f"{path} raised {type(error).__name__}: {error}", hint, where) from error


@contextmanager
def open_model(path: Path) -> Iterator[dict[str, Any]]:
    """Run it as a script without arguments. A folder that it moves to lasts for the block, where it is traced."""
    arguments, sys.argv = sys.argv, [str(path)]
    if os.environ.get("TFC_CACHE_DIR"):
        os.environ["TFC_CACHE_DIR"] = str(cache.folder().absolute())
    try:
        with chdir(os.curdir):
            yield _load(path)
    finally:
        sys.argv = arguments


def _load(path: Path) -> dict[str, Any]:
    if not os.path.isfile(path):
        raise ModelError(f"there is no file {path}", "Give a Python file, as in `tfc compile model.py`.")
    name = path.stem if path.stem not in sys.modules else "__tfc_model__"
    file, folder = str(path.absolute()), path.resolve().parent
    sys.path.insert(0, str(folder))  # So that it can import its neighbours.
    # As under `python -m`, only the spec has the name in the package, whose `__init__.py` may import the model too.
    full_name = f"{package_of(folder)}.{name.replace('.', '_')}"
    spec = importlib.machinery.ModuleSpec(full_name, importlib.machinery.SourceFileLoader(name, file), origin=file)
    spec.has_location = True
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    module.__name__ = name
    with running_user_code(path):
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return vars(module)


def choose_functions(
    path: Path, namespace: dict[str, Any], name: str | None, signature: Sequence[str]
) -> dict[str, Jitted]:
    jitted = {key: value for key, value in namespace.items() if isinstance(value, Jitted)}
    if name is None and not signature:
        complete = {key: function for key, function in jitted.items() if function.parameters.is_full}
        if not complete:
            raise ModelError(f"{path} has no jitted function with a full signature", _SIGNATURE_HINT)
        return complete
    own = {
        key: value for key, value in namespace.items() if inspect.isfunction(value) and value.__globals__ is namespace
    }
    if name is None:
        candidates = jitted or own
        if len(candidates) != 1:
            raise ModelError(
                f"--arg describes one function, and {path} has {len(candidates)}", f"Name it, as in {path}:loss."
            )
        (name,) = candidates
    if not callable(function := namespace.get(name)):
        raise ModelError(f"{path} has no function {name!r}", f"Its functions are: {', '.join(jitted | own) or 'none'}.")
    if signature or not isinstance(function, Jitted):
        function = jit(function, signature=tuple(signature))
    if not function.parameters.is_full:
        raise ModelError(f"{name} has no full signature", _SIGNATURE_HINT)
    return {name: function}
