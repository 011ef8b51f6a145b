"""Gives compiled code the addresses of SciPy's LAPACK and BLAS routines."""

from __future__ import annotations

import ctypes
import importlib
import os
from functools import cache
from typing import Any

from tfc.ir.errors import ArtifactError
from tfc.ir.lapack import TABLE, TABLE_FUNCTIONS, TABLE_MODULE, THREAD_FUNCTIONS
from tfc.runtime.vm import iree


@cache
def routine_table() -> Any:
    """It lives as long as the process, since modules keep its address."""
    blas, lapack = (importlib.import_module(f"scipy.linalg.cython_{name}") for name in ("blas", "lapack"))
    capsules = blas.__pyx_capi__ | lapack.__pyx_capi__
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    # The name of a capsule is the signature of its function.
    signatures = {name: name_of(capsules[name]) for name in TABLE if name not in THREAD_FUNCTIONS}
    if os.name == "nt" or not all(signature.endswith(b", int *)") for signature in signatures.values()):
        message = "this code calls LAPACK with 32-bit integers, as Linux and macOS do, and this SciPy differs"
        raise ArtifactError(message, "Use SciPy's wheel from PyPI, and compile on the system that runs the code.")
    addresses = {name: open_capsule(capsules[name], signature) for name, signature in signatures.items()}
    addresses |= _thread_functions(ctypes.CDLL(lapack.__file__))
    return (ctypes.c_void_p * len(TABLE))(*map(addresses.get, TABLE))


def _thread_functions(library: ctypes.CDLL) -> dict[str, int | None]:
    """Both or neither, from the libraries that this one needs. SciPy's wheels give them a prefix."""
    for prefix in ("scipy_", ""):
        if all(hasattr(library, prefix + name) for name in THREAD_FUNCTIONS):
            return {name: ctypes.cast(library[prefix + name], ctypes.c_void_p).value for name in THREAD_FUNCTIONS}
    return {}


# Two threads may build a table at once, and a module may then hold the address of either.
_in_use: dict[int, Any] = {}


def lapack_module() -> Any:
    table = routine_table()
    _in_use[address := ctypes.addressof(table)] = table
    module = iree().PyModuleInterface(TABLE_MODULE, lambda _: None)
    for name in TABLE_FUNCTIONS:
        module.export(name, "0v_I", lambda _: address)
    return module.create()
