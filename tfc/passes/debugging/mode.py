"""`TFC_CHECK`."""

from __future__ import annotations

import os

from tfc.ir.errors import ArgumentError


def checks_nan() -> bool:
    if (value := os.environ.get("TFC_CHECK", "")) not in ("", "nan"):
        raise ArgumentError(f"TFC_CHECK is {value!r}", "Set it to nan, or leave it unset.")
    return bool(value)
