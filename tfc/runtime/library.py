"""Gives compiled code the addresses of SciPy's LAPACK routines."""

from __future__ import annotations

import ctypes
import importlib
import os
from functools import cache
from typing import Any

from tfc.ir.errors import ArtifactError
from tfc.ir.lapack import TABLE, TABLE_FUNCTION, TABLE_MODULE
from tfc.runtime.vm import iree


@cache
def routine_table() -> Any:
    """It lives as long as the process, since modules keep its address."""
    capsules = importlib.import_module("scipy.linalg.cython_lapack").__pyx_capi__
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    # The name of a capsule is the signature of its function.
    signatures = {name: name_of(capsules[name]) for name in TABLE}
    if os.name == "nt" or not all(signature.endswith(b", int *)") for signature in signatures.values()):
        message = "this code calls LAPACK with 32-bit integers, as Linux and macOS do, and this SciPy differs"
        raise ArtifactError(message, "Use SciPy's wheel from PyPI, and compile on the system that runs the code.")
    return (ctypes.c_void_p * len(TABLE))(*(open_capsule(capsules[name], signatures[name]) for name in TABLE))


# Two threads may build a table at once, and a module may then hold the address of either.
_in_use: dict[int, Any] = {}


def lapack_module() -> Any:
    table = routine_table()
    _in_use[address := ctypes.addressof(table)] = table
    module = iree().PyModuleInterface(TABLE_MODULE, lambda _: None)
    module.export(TABLE_FUNCTION, "0v_I", lambda _: address)
    return module.create()
