"""The derivative rules of extension ops, by family and role."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from tfc.ir.contexts import holding
from tfc.ir.errors import ArgumentError, DTypeError, DuplicateRuleError, MalformedFamilyIdError
from tfc.ir.locks import new_lock

Rule = Callable[..., Any]
ROLES = ("linearize", "transpose", "vjp")


def family_of(op: Any) -> str:
    """The id of an `ExtensionOp`, or that id itself."""
    family = getattr(op, "family_id", op)
    if not isinstance(family, str) or not re.fullmatch(r"([\w-]+\.){2,}v\d+", family, re.ASCII):
        hint = 'Write a vendor, a name and a version, as in "acme.softplus.v1".'
        raise MalformedFamilyIdError(f"{family!r} is not a family id", hint)
    return family


class RuleSet:
    """Rules can be added, and never replaced. Each method that adds one also works as a decorator.

    `inputs` and `tangents` are tuples. `outputs` and `cotangents` are nested as the op's results are. The op's
    keyword arguments follow. A rule is tfc code, and may call any extension op.
    """

    def __init__(self, *others: RuleSet) -> None:
        self._rules: dict[tuple[str, str], Rule] = {}
        self._lock = new_lock()
        for other in others:
            self.merge(other)

    def __len__(self) -> int:
        return len(self._rules)

    def __repr__(self) -> str:
        return f"RuleSet({', '.join(f'{role} of {family}' for family, role in self._rules)})"

    def linearize(self, op: Any, rule: Rule | None = None) -> Any:
        """`rule(inputs, outputs, tangents)` gives the tangents of the outputs, and is linear in `tangents`."""
        return self._register("linearize", op, rule)

    def transpose(self, op: Any, rule: Rule | None = None) -> Any:
        """For a linear op. `rule(inputs, cotangents)` gives a tuple, of a cotangent or None for each input.

        The inputs in which the op is linear have no value, and are each a `tfc.ShapeDtype`.
        """
        return self._register("transpose", op, rule)

    def vjp(self, op: Any, rule: Rule | None = None) -> Any:
        """`rule(inputs, outputs, cotangents)` gives a cotangent or None for each input. Reverse mode prefers it."""
        return self._register("vjp", op, rule)

    def lookup(self, role: str, op: Any) -> Rule | None:
        if role not in ROLES:
            raise ArgumentError(f"there is no role {role!r}", f"The roles are {', '.join(ROLES)}.")
        return self._rules.get((family_of(op), role))

    def merge(self, other: RuleSet) -> RuleSet:
        """Add all the rules of `other`, or, if one is here already, none."""
        if not isinstance(other, RuleSet):
            raise DTypeError(f"a {type(other).__name__} is not a tfc.RuleSet")
        self._add(dict(other._rules))
        return self

    def _register(self, role: str, op: Any, rule: Rule | None) -> Any:
        family = family_of(op)
        if rule is None:
            return lambda decorated: self._register(role, op, decorated)
        if not callable(rule):
            raise DTypeError(f"a rule is a function, not a {type(rule).__name__}")
        self._add({(family, role): rule})
        return rule

    def _add(self, rules: dict[tuple[str, str], Rule]) -> None:
        with self._lock:
            for family, role in sorted(rules.keys() & self._rules.keys()):
                hint = "Give a changed op a new version, or put the rule in another RuleSet."
                raise DuplicateRuleError(f"{family} has a {role} rule already", hint)
            self._rules |= rules


DEFAULT_RULES = RuleSet()
_active: ContextVar[RuleSet | None] = ContextVar("active_rules", default=None)


active_rules = _active.get


def current_rules(otherwise: RuleSet = DEFAULT_RULES) -> RuleSet:
    active = _active.get()
    return otherwise if active is None else active


def using(rules: RuleSet | None) -> AbstractContextManager[None]:
    return holding(_active, rules)
