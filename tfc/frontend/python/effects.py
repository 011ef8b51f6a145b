from __future__ import annotations

from typing import Any


def deferred(function: Any) -> Any:
    if function is print:
        from tfc.frontend.core.attempts import require_python

        require_python("print")
    return None


def text(*pieces: Any) -> Any:
    return "".join(
        p if isinstance(p, str) else format({-1: lambda x: x, 115: str, 114: repr, 97: ascii}[p[1]](p[0]), p[2])
        for p in pieces
    )
