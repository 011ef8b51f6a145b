"""Takes the machine code of large routines from earlier compiles. A product's kernel is half of a small compile.

Each compile gives its large routines public names, by their text, and leaves its object file in the disk cache. In a
later module such a routine is a jump to that name, and the linker takes from the old file only what is reached.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from tfc.codegen.host.module import HostModule
from tfc.codegen.toolchain import cache
from tfc.codegen.toolchain.compiler import cache_key, can_link_objects, compile_module, compile_with_objects
from tfc.codegen.toolchain.target import Target

# LLVM takes some milliseconds over so many lines.
_LEAST_LINES = 250
_MAX_OBJECTS = 12
_NAME = re.compile(r"@\w+")


def can_reuse(target: Target) -> bool:
    return target.kind == "cpu" and target.family == "x86" and can_link_objects()


def compile_reusing(module: HostModule, target: Target) -> bytes:
    helpers, toolchain = module.helpers, cache_key("", target)
    graph = _CallGraph(helpers)
    keys = {name: cache.key_of(toolchain, graph.text_from(name)) for name in graph.worth_keeping()}
    if not keys:
        return compile_module(module.text(), target)
    files, objects = _from_earlier_compiles(keys)
    for name, key in keys.items():
        text, symbol = helpers[name], _symbol(key)
        helpers[name] = _as_jump(text, symbol, files[name]) if name in files else _with_public_name(name, text, symbol)
    needed = _CallGraph(helpers).reached(name for body in module.bodies for name in _NAME.findall(body))
    text = module.text({name: text for name, text in helpers.items() if name in needed})
    binary, code = compile_with_objects(text, target, objects)
    if new := [key for name, key in keys.items() if name not in files]:
        cache.write(place := cache.key_of(*new), code)
        for key in new:
            cache.write(key, place.encode())
    return binary


def _from_earlier_compiles(keys: Mapping[str, str]) -> tuple[dict[str, str], dict[str, bytes]]:
    """The file of each routine that the cache has, and the contents of those files."""
    places = {name: place.decode() for name, key in keys.items() if (place := cache.read(key))}
    first = list(dict.fromkeys(places.values()))[:_MAX_OBJECTS]
    objects = {f"{place}.o": code for place in first if (code := cache.read(place))}
    files = {name: f"{place}.o" for name, place in places.items()}
    # LLVM drops a routine, name and all, where it proves that nothing calls it.
    return {
        name: file for name, file in files.items() if _symbol(keys[name]).encode() in objects.get(file, b"")
    }, objects


def _symbol(key: str) -> str:
    return f"tfc_{key[:32]}"


def _with_public_name(name: str, text: str, symbol: str) -> str:
    """Since its address is taken, LLVM leaves its arguments as they are."""
    header, body = text.split("\n", 1)
    naming = f".globl {symbol}; .hidden {symbol}; .set {symbol}, {name[1:]}"
    lines = (
        f"%itself = llvm.mlir.addressof {name} : !llvm.ptr",
        f'llvm.inline_asm has_side_effects "{naming}", "r" %itself : (!llvm.ptr) -> ()',
    )
    return "\n".join([header, *lines, body])


def _as_jump(text: str, symbol: str, file: str) -> str:
    linking = f'hal.executable.objects = [#hal.executable.object<{{path = "{file}"}}>]'
    header = f'{text.partition(" attributes ")[0]} attributes {{no_inline, passthrough = ["naked"], {linking}}} {{'
    return f'{header}\nllvm.inline_asm has_side_effects "jmp {symbol}", "~{{memory}}" : () -> ()\nllvm.return\n}}'


class _CallGraph:
    def __init__(self, functions: Mapping[str, str]) -> None:
        self._functions = functions
        self._named = {name: set(_NAME.findall(text)) & functions.keys() for name, text in functions.items()}
        self._apart = {name for name, text in functions.items() if "no_inline" in text.partition("\n")[0]}

    def reached(self, roots: Iterable[str], avoided: Iterable[str] = ()) -> set[str]:
        found, pending, avoided = set[str](), [name for name in roots if name in self._functions], set(avoided)
        while pending:
            found.add(name := pending.pop())
            pending += self._named[name] - found - avoided
        return found

    def text_from(self, root: str) -> str:
        return "\n".join([root, *(self._functions[name] for name in sorted(self.reached([root])))])

    def worth_keeping(self) -> list[str]:
        """Those that are large with what is inlined into them, and reach no other such. The largest come first."""
        inlined = {name: self.reached([name], self._apart) for name in self._functions if name in self._apart}
        lines = {name: sum(self._functions[each].count("\n") for each in own) for name, own in inlined.items()}
        large = {name for name, count in lines.items() if count >= _LEAST_LINES}
        return sorted((name for name in lines if self.reached([name]) & large == {name}), key=lambda x: -lines[x])
