"""Optional packages: importing one on demand, and waiting for the user to import one."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tfc.ir.errors import MissingPackageError

Hook = Callable[[ModuleType], None]


def require(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        hint = f'In a clone of tfc, run: pip install ".[{extra}]"'
        raise MissingPackageError(f"this needs the package {error.name}, which is not installed", hint) from None


def after_import(name: str, hook: Hook) -> None:
    """Call `hook` with the module `name`: now if it has been imported, or else as soon as it is."""
    if sys.modules.get(name) is not None:
        _run(hook, importlib.import_module(name))  # This waits for a thread that is still importing it.
    else:
        sys.meta_path.insert(0, _Finder(name, hook))


def _run(hook: Hook, module: ModuleType) -> None:
    try:
        hook(module)
    except (AttributeError, TypeError) as error:  # Another version of the package must still be importable.
        warnings.warn(f"tfc's arrays do not work with this version of {module.__name__}: {error}", stacklevel=2)


class _Finder:
    """It lets the other finders look for the module, and wraps the loader that they find."""

    def __init__(self, name: str, hook: Hook) -> None:
        self._name, self._hook = name, hook

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if hasattr(finder, "find_spec") and (spec := finder.find_spec(name, path, target)) is not None:
                spec.loader = spec.loader and _Loader(spec.loader, self._hook)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, hook: Hook) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _run(self._hook, module)
