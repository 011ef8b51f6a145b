"""Makes a loaded shared library answer to a second name, with no link in any folder.

The loader first looks for a name among the SONAMEs of what it has loaded, and finds symbols in a library's
dependencies too. So an empty library that has the one name, and needs the other, stands for it.
"""

from __future__ import annotations

import ctypes
import struct
import tempfile
from pathlib import Path

_HEADER, _SEGMENT, _ENTRY, _SYMBOL = 64, 56, 16, 24
_LOAD, _DYNAMIC, _STACK = 1, 2, 0x6474E551
_NEEDED, _HASH, _STRTAB, _SYMTAB, _STRSZ, _SYMENT, _SONAME = 1, 4, 5, 6, 10, 11, 14
_READ_WRITE, _SHARED_OBJECT, _PAGE = 6, 3, 1 << 16


def _empty_library(alias: str, name: str) -> bytes:
    """In 64-bit ELF, for the machine that this interpreter is for."""
    with Path("/proc/self/exe").open("rb") as interpreter:
        identity, _, machine, version, _, _, _, flags = struct.unpack("=16sHHIQQQI", interpreter.read(52))
    strings = f"\0{alias}\0{name}\0".encode()
    # One bucket with an empty chain, and the null symbol.
    hashes, symbols = struct.pack("=4I", 1, 1, 0, 0), bytes(_SYMBOL)
    at_hashes = _HEADER + 3 * _SEGMENT
    at_symbols = at_hashes + len(hashes)
    at_entries = at_symbols + len(symbols)
    entries = {_SONAME: 1, _NEEDED: len(alias) + 2, _HASH: at_hashes, _SYMTAB: at_symbols, _SYMENT: _SYMBOL}
    at_strings = at_entries + _ENTRY * (len(entries) + 3)
    entries |= {_STRTAB: at_strings, _STRSZ: len(strings), 0: 0}

    def segment(kind: int, start: int, size: int, alignment: int) -> bytes:
        return struct.pack("=II6Q", kind, _READ_WRITE, start, start, start, size, size, alignment)

    header = identity, _SHARED_OBJECT, machine, version, 0, _HEADER, 0, flags, _HEADER, _SEGMENT, 3, 0, 0, 0
    return b"".join(
        [
            struct.pack("=16sHHIQQQI6H", *header),
            segment(_LOAD, 0, at_strings + len(strings), _PAGE),
            segment(_DYNAMIC, at_entries, at_strings - at_entries, 8),
            segment(_STACK, 0, 0, 16),  # Without it, the loader would make the stack executable.
            hashes,
            symbols,
            *(struct.pack("=qQ", *entry) for entry in entries.items()),
            strings,
        ]
    )


def load_as(alias: str, name: str) -> ctypes.CDLL:
    """Load the library `name`, so that `dlopen(alias)` gives it too, anywhere in this process."""
    library = ctypes.CDLL(name)
    with tempfile.NamedTemporaryFile(suffix=".so") as file:
        file.write(_empty_library(alias, name))
        file.flush()
        ctypes.CDLL(file.name)  # ctypes never unloads it.
    return library
