"""The package in which a model's relative imports start."""

from __future__ import annotations

import importlib.machinery
import importlib.util
import sys
from pathlib import Path


def package_of(folder: Path) -> str:
    """Its name. No `__init__.py` is run unless the model imports from its package."""
    names: list[str] = []
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        names.insert(0, folder.name)
        folder = folder.parent
    if names:
        sys.path.append(str(folder))
        if _is_found_at(folder / names[0]):
            return ".".join(names)
    return ".".join([_as_namespace(folder), *names])


def _is_found_at(package: Path) -> bool:
    """Its name may be taken, by the model itself for one."""
    if package.name in sys.modules:
        places = getattr(sys.modules[package.name], "__path__", None)
    else:
        places = getattr(importlib.util.find_spec(package.name), "submodule_search_locations", None)
    return any(Path(place).resolve() == package for place in places or ())


def _as_namespace(folder: Path) -> str:
    """Make packages of a plain folder and of those above it."""
    name = f"{_as_namespace(folder.parent)}._{folder.name.replace('.', '_')}" if folder.name else "__tfc_folders__"
    spec = importlib.machinery.ModuleSpec(name, None)
    spec.submodule_search_locations = [str(folder)]
    sys.modules[name] = importlib.util.module_from_spec(spec)
    return name
