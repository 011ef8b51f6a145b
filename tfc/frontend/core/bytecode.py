"""What the bytecode of a function says about the names that it uses."""

from __future__ import annotations

import dis
import functools
import itertools
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple

_GLOBAL = ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL", "DELETE_GLOBAL")
_FREE = ("LOAD_DEREF", "LOAD_CLASSDEREF", "LOAD_FROM_DICT_OR_DEREF", "STORE_DEREF", "DELETE_DEREF")
_READ_ATTRIBUTE = ("LOAD_ATTR", "LOAD_METHOD")
_ATTRIBUTE = (*_READ_ATTRIBUTE, "STORE_ATTR", "DELETE_ATTR", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_PROTOCOLS = frozenset({"Iterable", "Sized", "Container", "Collection", "Hashable"})
_WRITING = frozenset({"fill", "sort", "put", "putmask", "place", "copyto", "fill_diagonal", "at", "shuffle"})
_ENDS_A_PATH = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS", "RERAISE", "JUMP_FORWARD", "JUMP_BACKWARD")


# A function with this parameter is a block of the one around it, which has been converted.
PART = "<part>"


def is_part(code: CodeType) -> bool:
    return PART in code.co_varnames


def parts_of(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and is_part(constant):
            yield from (constant, *parts_of(constant))


# The file, the line and the name of a function, which it keeps when it is converted.
Written = tuple[str, int, str]


def written_at(code: CodeType) -> Written:
    return code.co_filename, code.co_firstlineno, code.co_qualname


class Chain(NamedTuple):
    """A name from outside, and the attributes and constant keys that follow it, as in `config.model["beta"]`."""

    is_free: bool
    name: str
    # Each is whether it is an attribute, and its name or key.
    links: tuple[tuple[bool, Any], ...]


class Names(NamedTuple):
    chains: tuple[Chain, ...]
    # Every attribute that it uses, of whatever object.
    attributes: frozenset[str]
    # The modules that it imports, each with its number of leading dots.
    imports: frozenset[tuple[str, int]]
    # Which of `type`, `hasattr` and `isinstance` it may test a value with, in a way that the value cannot answer.
    asked: frozenset[str]
    # Whether it has `is True` or its like.
    compares_with_bools: bool
    # Whether it has one of the usual ways to change an array.
    may_write: bool


@functools.lru_cache(1 << 12)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return list(dis.get_instructions(code))


def _codes(
    code: CodeType, free: frozenset[str], skipped: frozenset[Written]
) -> Iterator[tuple[CodeType, frozenset[str]]]:
    """With those of the functions inside it, each with its variables that come from the outermost closure."""
    yield code, free
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    places = list(map(written_at, inner))
    for constant, place in zip(inner, places):
        if place not in skipped or places.count(place) > 1:
            yield from _codes(constant, free & frozenset(constant.co_freevars), skipped)


@functools.lru_cache(1 << 12)
def names_in(function: CodeType, skipped: frozenset[Written] = frozenset()) -> Names:
    chains, attributes, imports = dict[Chain, None](), set[str](), set[tuple[str, int]]()
    asked, compares_with_bools = {"hasattr"}, False
    may_write = False
    for code, free in _codes(function, frozenset(function.co_freevars), skipped):
        steps = [step for step in _instructions(code) if step.opname != "EXTENDED_ARG" or step.is_jump_target]
        asked.update(() if _PROTOCOLS.isdisjoint(code.co_names) else ["isinstance"])
        may_write |= any(map(_writes, steps)) or any(type(x) is tuple and "out" in x for x in code.co_consts)
        for position, step in enumerate(steps):
            if step.opname in _GLOBAL and step.argval == "type":
                # As opposed to `type(self).__name__`.
                after = itertools.dropwhile(lambda each: each.opname != "CALL", steps[position:])
                asked.update("type" for each in itertools.islice(after, 1, 2) if each.opname not in _READ_ATTRIBUTE)
            if step.opname in _GLOBAL and step.argval in ("getattr", "hasattr"):
                attributes.add(_name_asked_for(steps[position + 1 : position + 9]))
            compares_with_bools |= step.opname == "IS_OP" and type(steps[position - 1].argval) is bool
            if step.opname in _GLOBAL or (step.opname in _FREE and step.argval in free):
                links = _links(steps, position + 1) if step.opname.startswith("LOAD") else ()
                chains[Chain(step.opname in _FREE, step.argval, tuple(links))] = None
            elif step.opname in _ATTRIBUTE:
                attributes.add(step.argval)
            elif step.opname == "IMPORT_NAME":
                level = steps[position - 2].argval
                imports.add((step.argval, level if isinstance(level, int) else 0))
            elif step.opname == "MATCH_CLASS":
                attributes.add("__dict__")
    return Names(
        tuple(chains), frozenset(attributes), frozenset(imports), frozenset(asked), compares_with_bools, may_write
    )


def _writes(step: dis.Instruction) -> bool:
    is_in_place = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
    is_method = step.opname in _READ_ATTRIBUTE and step.argval in _WRITING
    return is_in_place or is_method or step.opname in ("STORE_SUBSCR", "STORE_SLICE")


def _name_asked_for(steps: list[dis.Instruction]) -> str:
    """The "c" of `getattr(a.b, "c")`. Any other call may read all of `__dict__`."""
    remaining = itertools.dropwhile(lambda step: step.opname in _READ_ATTRIBUTE, steps[1:])
    name, after = next(remaining, None), next(remaining, None)
    is_plain = steps[0].opname in (*_GLOBAL, *_FREE, "LOAD_FAST") and name and name.opname == "LOAD_CONST"
    ends_there = after and after.opname in ("LOAD_CONST", "PRECALL", "CALL")
    is_whole = not any(step.opname.startswith(("BINARY", "BUILD", "FORMAT")) for step in steps[:6])
    return name.argval if name and is_plain and ends_there and is_whole and type(name.argval) is str else "__dict__"


def _links(steps: list[dis.Instruction], start: int) -> Iterator[tuple[bool, Any]]:
    remaining = (steps[position] for position in range(start, len(steps)))
    following = itertools.takewhile(lambda step: not step.is_jump_target, remaining)
    for step in following:
        if step.opname in _READ_ATTRIBUTE:
            yield True, step.argval
        elif step.opname == "LOAD_CONST" and getattr(next(following, None), "opname", "") == "BINARY_SUBSCR":
            yield False, step.argval
        else:
            return


def is_in_a_call(frame: FrameType) -> bool:
    """Whether the frame is waiting for a function, and not for an operator or an assignment."""
    return "CALL" in [step for step in _instructions(frame.f_code) if step.offset <= frame.f_lasti][-1].opname


def is_read_later(frame: FrameType, name: str) -> bool:
    """Whether the code that the frame has yet to run may read this variable before it assigns to it."""
    if name in frame.f_code.co_cellvars:  # The blocks of a converted function may run in any order.
        inside = (step for part in parts_of(frame.f_code) for step in _instructions(part))
        if any(step.opname == "LOAD_DEREF" and step.argval == name for step in inside):
            return True
    steps = _instructions(frame.f_code)
    positions = {step.offset: position for position, step in enumerate(steps)}
    pending, seen = [next(i for i, step in enumerate(steps) if step.offset > frame.f_lasti)], set[int]()
    while pending:
        if (position := pending.pop()) in seen or position == len(steps):
            continue
        seen.add(position)
        step = steps[position]
        # From Python 3.13 one instruction may do two things, as `STORE_FAST_LOAD_FAST` does.
        verbs = [word for word in step.opname.split("_") if word in ("LOAD", "STORE", "DELETE")]
        is_variable = step.opcode in dis.haslocal + dis.hasfree or step.opname.endswith(("_GLOBAL", "_NAME"))
        names = (step.argval if isinstance(step.argval, tuple) else (step.argval,)) if is_variable else ()
        if (verb := next((verb for verb, each in zip(verbs, names) if each == name), None)) == "LOAD":
            return True
        if verb is None:
            pending += [positions[step.argval]] if step.opcode in dis.hasjrel else []
            pending += [] if step.opname in _ENDS_A_PATH else [position + 1]
    return False
