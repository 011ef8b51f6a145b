"""Running a model file, and choosing the functions to compile from it."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import inspect
import linecache
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from tfc.codegen.toolchain import cache
from tfc.frontend.cli.packages import package_of
from tfc.frontend.jit.jitted import Jitted, jit
from tfc.ir.errors import ArgumentError, Error, ModelError
from tfc.ir.source import SourceLine, is_user_file

_SIGNATURE_HINT = (
    'Decorate it with @tfc.jit(signature=("f64[n, d]", ...)), or give one --arg "f64[n, d]" for each argument.'
)
_FOR_ARTIFACTS = {
    "grad": "Or compile it with --grad, and the artefact's FUNCTION_value_and_grad is timed with the rest.",
    "target": "An artefact runs on the target that it was compiled for.",
}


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
    linecache.updatecache(str(path))  # Its lines are quoted later, when it may have moved to another folder.
    with running_user_code(path):
        exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return vars(module)


def refuse_for_artifact(path: Path, **options: object) -> None:
    """Those that are given need the source."""
    for option in (option for option, value in options.items() if value not in (None, [])):
        hint = f"Give the .py file instead. {_FOR_ARTIFACTS.get(option, '')}".rstrip()
        raise ArgumentError(f"--{option} needs a Python file, and {path} is taken for an artefact", hint)


def _jitted_in(namespace: dict[str, Any]) -> dict[str, Jitted]:
    return {key: value for key, value in namespace.items() if isinstance(value, Jitted)}


def choose_function(path: Path, namespace: dict[str, Any], name: str | None) -> tuple[str, Callable[..., Any]]:
    """Without a name, the only jitted function, or if none is jitted, the only one that the file defines."""
    jitted = _jitted_in(namespace)
    own = {
        key: value for key, value in namespace.items() if inspect.isfunction(value) and value.__globals__ is namespace
    }
    if name is None:
        if not (candidates := list(jitted or own)):
            raise ModelError(f"{path} defines no function")
        if candidates[1:]:
            hint = f"Name one, as in {path}:{candidates[0]}."
            raise ModelError(f"{path} has the functions {', '.join(candidates)}, and this takes one", hint)
        (name,) = candidates
    if not callable(function := namespace.get(name)):
        raise ModelError(f"{path} has no function {name!r}", f"Its functions are: {', '.join(jitted | own) or 'none'}.")
    return name, function


def choose_functions(
    path: Path, namespace: dict[str, Any], name: str | None, signature: Sequence[str]
) -> dict[str, Jitted]:
    if name is None and not signature:
        complete = {key: function for key, function in _jitted_in(namespace).items() if function.parameters.is_full}
        if not complete:
            raise ModelError(f"{path} has no jitted function with a full signature", _SIGNATURE_HINT)
        return complete
    name, function = choose_function(path, namespace, name)
    if signature or not isinstance(function, Jitted):
        function = jit(function, signature=tuple(signature))
    if not function.parameters.is_full:
        raise ModelError(f"{name} has no full signature", _SIGNATURE_HINT)
    return {name: function}
