"""The entry of a signature that stands for an ArrayList."""

from __future__ import annotations

import re
from typing import Any

from tfc.frontend.lists.array_list import ArrayList
from tfc.frontend.lists.packing import Packed, row_width
from tfc.ir.errors import SignatureError


def with_parts(entry: Any, name: str) -> Any:
    """For such an entry, a list that holds the entries of its arrays. Their sizes are called after `name`."""
    if not isinstance(entry, str) or not entry.lstrip().startswith("ArrayList"):
        return entry
    if not (match := re.fullmatch(r"\s*ArrayList\[\s*(\w+)\s*,\s*(\d\d?)\s*\]\s*", entry)):
        hint = 'Give the dtype and the number of axes of its items, as in "ArrayList[c128, 3]".'
        raise SignatureError(f"cannot read the signature entry {entry!r}", hint)
    rank = int(match[2])
    parts: list[Any] = [f"{match[1]}[{name}_capacity]", f"i64[{row_width(rank)} * {name}_length]", "i64[]"]
    return ArrayList._holding(Packed(parts[0], parts[1], parts[2], rank))
