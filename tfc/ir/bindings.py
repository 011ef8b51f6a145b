"""IREE's MLIR bindings, imported on first use: eager code and `tfc.load` never need the compiler."""

from __future__ import annotations

import importlib
import sys
import types
from functools import cache
from typing import Any

from tfc.ir.locks import new_lock

_lock = new_lock()


@cache
def _load() -> tuple[Any, Any]:
    ir = importlib.import_module("iree.compiler.ir")
    # The bindings retry a failed import of a dialect's Python module each time that they wrap an op.
    for dialect in ("tfc", "stablehlo"):
        sys.modules.setdefault(f"iree.compiler.dialects.{dialect}", types.ModuleType(dialect))
    context = ir.Context(load_on_create_dialects=["func", "stablehlo"])
    context.allow_unregistered_dialects = True
    context.enable_multithreading(False)
    return ir, context


def __getattr__(name: str) -> Any:
    """`context` is the one MLIR context, and any other name is that of `iree.compiler.ir`."""
    if name.startswith("__"):
        raise AttributeError(name)
    with _lock:
        ir, context = _load()
    if name == "PassManager":
        value = importlib.import_module("iree.compiler.passmanager").PassManager
    else:
        value = context if name == "context" else getattr(ir, name)
    globals()[name] = value
    return value
