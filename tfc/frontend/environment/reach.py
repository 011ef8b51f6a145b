"""Finding all that a function can read from outside, without running it.

The walk follows the names in the bytecode, from function to function. Which object an attribute is read from is often
known only at run time, so each attribute that any of the code names is watched on every object that it reaches.
"""

from __future__ import annotations

import builtins
import importlib.util
import os
import sys
import types
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from tfc.frontend.core.bytecode import Chain, names_in
from tfc.frontend.core.callers import Owner, owner_of, package_of
from tfc.frontend.environment import probes
from tfc.frontend.environment.attributes import REFLECTION, follow_attributes
from tfc.frontend.environment.built_ins import STAND_INS
from tfc.frontend.environment.contents import visit_contents
from tfc.frontend.environment.deferred import Deferred
from tfc.frontend.environment.probes import MISSING
from tfc.frontend.environment.walk import ATOMS, KNOWN_LIBRARIES, WORLD, Found, Walk

# With any of these, code may read a global that it does not name.
_EVALUATION = frozenset({"eval", "exec", "globals", "__import__"})
# The nearest of the functions of other installed packages. Each call of a jitted function checks what they read.
_MAX_LIBRARY_FUNCTIONS = 100
_WITH_OWN_GENERATORS = KNOWN_LIBRARIES - {"scipy", "torch", "jax"}
_PEEKS = frozenset({"state", "get_state", "getstate", "__getstate__", "seed_seq", "jumped", "deepcopy", "dumps"})
_FORM = ("shape", "ndim", "size", "dtype")


def reach(roots: Sequence[Any], reads_arrays: bool, deferred: Deferred) -> Walk:
    walk = Walk(reads_arrays, deferred)
    for root in roots:
        walk.add("an argument", root, False)
    while walk.pending:
        while walk.pending:
            found = walk.pending.popleft()
            if id(found.value) not in deferred.callables and walk.is_new(
                (id(found.value), found.is_private), found.value
            ):
                (_visit_function if type(found.value) is types.FunctionType else visit_contents)(walk, found)
        for holder, done in walk.holders:
            follow_attributes(walk, holder, done)
    return walk


def _visit_function(walk: Walk, found: Found) -> None:
    function: types.FunctionType = found.value
    namespace, name = function.__globals__, function.__name__
    if walk.users_packages is None and owner_of(namespace) is not Owner.PLATFORM:
        # The package of the function that is traced is the user's, though it may be installed.
        walk.users_packages = {package_of(namespace)} - KNOWN_LIBRARIES
    owner, cells = walk.owner(namespace), dict(zip(function.__code__.co_freevars, function.__closure__ or ()))
    walk.may_ask_the_world |= not found.is_private and not WORLD.isdisjoint((name, package_of(namespace)))
    is_followed = owner is Owner.USER or (owner is Owner.LIBRARY and package_of(namespace) not in KNOWN_LIBRARIES)
    walk.library_functions += is_followed and owner is Owner.LIBRARY
    if not is_followed or (owner is Owner.LIBRARY and walk.library_functions > _MAX_LIBRARY_FUNCTIONS):
        if not found.is_private and package_of(namespace) in _WITH_OWN_GENERATORS and "rand" in name.lower():
            walk.unwatched = f"the generator behind {name}"
        if function is os.getenv:
            walk.add("os.environ", os.environ, found.is_private)
        # It may wrap a function of the user's.
        for variable, cell in cells.items():
            with suppress(ValueError):
                walk.add(variable, cell.cell_contents, True)
        return
    names, is_private = names_in(function.__code__, walk.deferred.codes), owner is Owner.LIBRARY
    for attribute in ("__code__", "__defaults__", "__kwdefaults__"):
        if getattr(function, attribute) is not None:
            value = walk.keep_once(probes.of_attribute(name, function, attribute), function, attribute, is_private)
            walk.add(f"a default of {name}", value, is_private)
    walk.holders.append((Found(name, function, is_private), set()))
    walk.attributes |= names.attributes
    walk.may_write |= names.may_write
    used = names.attributes.union(chain.name for chain in names.chains if not chain.is_free)
    walk.may_ask_the_world |= not used.isdisjoint(WORLD)
    if not is_private:
        walk.users_attributes |= names.attributes | (used & REFLECTION)
        walk.may_miss_attributes |= not used.isdisjoint(("getattr", "hasattr", "AttributeError"))
        walk.may_call_any_class |= not used.isdisjoint(("type", "__class__", "replace", "__init__"))
        walk.calls_next |= not used.isdisjoint(("next", "__next__", "send"))
        walk.may_peek |= not used.isdisjoint(_PEEKS) or any(chain.name == "copy" for chain in names.chains)
        walk.compares_with_bools |= names.compares_with_bools
        for module, level in names.imports:
            _visit_import(walk, "." * level + module, namespace)
    for chain in names.chains:
        if chain.is_free:
            cell = cells[chain.name]
            _follow(walk, chain, walk.keep_once(probes.of_cell(chain.name, cell), cell, None, is_private), is_private)
        elif not is_private and chain.name in names.asked and _is_built_in(chain.name, namespace):
            walk.built_ins[id(namespace), chain.name] = namespace, chain.name
        elif is_private and _is_code(value := namespace.get(chain.name, getattr(builtins, chain.name, None))):
            _follow(walk, chain, value, is_private)
        else:
            value = walk.entry(chain.name, namespace, namespace, chain.name, is_private)
            if not is_private and value is MISSING and chain.name in _EVALUATION:
                walk.unwatched = f"any global, by {chain.name}"
            _follow(walk, chain, value, is_private)


def _is_code(value: Any) -> bool:
    """A library does not rebind its own."""
    return callable(value) or isinstance(value, types.ModuleType)


def _is_built_in(name: str, namespace: dict[str, Any]) -> bool:
    return namespace.get(name, STAND_INS[name]) is STAND_INS[name]


def _visit_import(walk: Walk, module: str, namespace: dict[str, Any]) -> None:
    with suppress(ImportError):
        parts = importlib.util.resolve_name(module, namespace.get("__package__")).split(".")
        walk.may_ask_the_world |= not WORLD.isdisjoint(parts)
        for name in (".".join(parts[: end + 1]) for end in range(len(parts))):
            walk.add(name, walk.entry(name, sys.modules, sys.modules, name, False), False)


def _follow(walk: Walk, chain: Chain, value: Any, is_private: bool) -> None:
    """Only the entries on the way are watched, and then all of what the chain ends at."""
    name = chain.name
    for is_attribute, key in chain.links:
        kind = type(value)
        if is_attribute and (id(value), key) in walk.deferred.methods:
            return
        if is_attribute and kind is list and key == "append":
            # A list that is only appended to is a log. Like `print`, it gives the function nothing.
            walk.logs.append((chain.name, value, len(value)))
            return
        if is_attribute and kind is np.ndarray and key in _FORM:
            walk.keep_once(probes.of_form(name, value), value, "form", is_private)
            return
        if is_attribute and kind is types.ModuleType and key in vars(value):
            walk.may_ask_the_world |= not is_private and value.__name__ in WORLD
            name, member = f"{name}.{key}", vars(value)[key]
            is_fixed = _is_code(member) and walk.owner(vars(value)) is not Owner.USER
            value = member if is_fixed else walk.entry(name, value, vars(value), key, is_private)
        elif not is_attribute and kind is dict and type(key) in ATOMS:
            name = f"{name}[{key!r}]"
            value = walk.entry(name, value, value, key, is_private)
        else:
            break
    walk.add(name, value, is_private)
