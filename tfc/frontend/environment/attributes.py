"""Which attributes of a module, a class or an instance the walk follows. It comes back as the code names more."""

from __future__ import annotations

import argparse
import dataclasses
import threading
import types
from collections.abc import Iterable, Mapping
from typing import Any

from tfc.frontend.core.callers import Owner
from tfc.frontend.core.static import KeyedByIdentity
from tfc.frontend.environment import probes
from tfc.frontend.environment.walk import SERVICES, Found, Walk

# With any of these, code may use an attribute that it does not name.
REFLECTION = frozenset(
    {"vars", "__dict__", "asdict", "astuple", "attrgetter", "methodcaller", "__getattribute__", "setattr", "delattr"}
)
_RECORDS = (types.SimpleNamespace, argparse.Namespace, threading.local)


def follow_attributes(walk: Walk, holder: Found, done: set[str]) -> None:
    kind, is_reflective = type(holder.value), not walk.users_attributes.isdisjoint(REFLECTION)
    follow = _of_module if issubclass(kind, types.ModuleType) else _of_class if issubclass(kind, type) else _of_instance
    follow(walk, holder, is_reflective, done)


def _unseen(names: Iterable[Any], done: set[str]) -> list[str]:
    new = [name for name in names if name not in done and isinstance(name, str)]
    done.update(new)
    return new


def _of_module(walk: Walk, holder: Found, is_reflective: bool, done: set[str]) -> None:
    name, module, is_private = holder
    members = vars(module)
    is_users = walk.owner(members) is Owner.USER
    wanted = set(members) if is_users and is_reflective else walk.users_attributes & members.keys()
    for key in _unseen(() if is_private else wanted, done):
        if not key.startswith("__") and (is_users or not isinstance(members[key], types.ModuleType)):
            walk.add(f"{name}.{key}", walk.entry(f"{name}.{key}", module, members, key, False), False)


def _of_class(walk: Walk, holder: Found, is_reflective: bool, done: set[str]) -> None:
    cls = holder.value
    members, owner = vars(cls), walk.owner_of_class(cls)
    if _unseen([""], done):
        for base in cls.__bases__:
            walk.add_class(base, False)
        if owner is Owner.USER:
            walk.keep(probes.of_length(f"the attributes of {cls.__name__}", members), True)
    if owner is Owner.USER:  # Operators and other protocols call methods that no code names.
        plain = {key for key in members if not key.startswith("__")}
        special = {key for key in members.keys() - plain if isinstance(members[key], types.FunctionType)}
        if not walk.may_call_any_class and not any(cls in called.__mro__ for called in walk.called_classes):
            special -= {"__init__", "__post_init__"}
        wanted = special | (plain if is_reflective else plain & walk.attributes)
    else:
        wanted = walk.users_attributes & members.keys() if owner is Owner.LIBRARY else set()
    for key in _unseen(wanted, done):
        label, is_private = f"{cls.__name__}.{key}", owner is Owner.LIBRARY
        walk.add(label, walk.entry(label, cls, members, key, is_private), is_private)


def _of_instance(walk: Walk, holder: Found, is_reflective: bool, done: set[str]) -> None:
    name, instance, is_private = holder
    kind, stored = type(instance), _stored_names(instance)
    owner, is_function = walk.owner_of_class(kind), issubclass(kind, types.FunctionType | KeyedByIdentity)
    # Its own methods are not followed, so they may read anything of it.
    is_wrapper = not is_function and (callable(instance) or isinstance(instance, Mapping))
    is_service = owner is Owner.LIBRARY and kind.__module__.partition(".")[0] in SERVICES
    is_opaque = (owner is Owner.LIBRARY and not is_service) or (owner is Owner.PLATFORM and is_wrapper)
    if is_service or issubclass(kind, KeyedByIdentity):
        wanted = (stored & walk.users_attributes) - {"compile_count"}
    else:
        is_record = owner is Owner.USER or is_function or issubclass(kind, _RECORDS)
        takes_all = is_opaque or (is_reflective and is_record) or dataclasses.is_dataclass(kind)
        wanted = stored if takes_all else stored & walk.attributes
    # Each thread has a `__dict__` of its own for a thread's local.
    own = None if issubclass(kind, threading.local) else getattr(instance, "__dict__", None)
    if (walk.may_miss_attributes or not is_function) and _unseen([""], done):
        walk.add_class(kind, is_private)
        if own is not None:
            walk.keep(probes.of_length(f"the attributes of {name}", own, kind), is_private or is_opaque or is_service)
    for key in _unseen(wanted, done):
        label, is_hidden = f"{name}.{key}", is_private or (is_opaque and key not in walk.users_attributes)
        # A public count that moves, such as that of a sampler, is no cache.
        is_hidden &= is_private or key.startswith("_") or not own or type(own.get(key)) is not int
        probe = probes.of_entry(label, own, key) if own and key in own else probes.of_attribute(label, instance, key)
        walk.add(label, walk.keep_once(probe, instance, key, is_hidden), is_hidden)


def _stored_names(instance: Any) -> set[str]:
    slotted = (cls for cls in type(instance).__mro__ if "__slots__" in vars(cls))
    slots = (key for cls in slotted for key, member in vars(cls).items() if type(member) is types.MemberDescriptorType)
    return {*getattr(instance, "__dict__", ()), *slots}
