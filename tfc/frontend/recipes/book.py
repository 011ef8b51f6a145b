"""The recipes of this process, and the wrapper by which a function finds them.

On small arrays, nearly all the time of an op goes to deciding: promotion, broadcasting, checks and layouts. Those
follow from the looks of the arguments. So after a few calls that look alike, the next run a recipe that only computes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from typing import Any

from tfc.frontend.core.array import Array
from tfc.frontend.core.bind import noted_ops
from tfc.frontend.core.journal import MAX_ELEMENTS, current_journal
from tfc.frontend.core.nodes import is_recording
from tfc.frontend.core.trace import current_trace
from tfc.frontend.recipes.learning import Look, learn
from tfc.frontend.recipes.looks import look_at_operands, look_at_values
from tfc.frontend.recipes.source import Recipe

# Learning costs as much as some tens of calls, which a look that comes only now and then would not repay.
CALLS_BEFORE_LEARNING = 4
MAX_RECIPES = 1 << 13

# Each change of these is one step for Python, and a recipe has no state. So threads need no lock.
_recipes: dict[Hashable, Recipe] = {}
_sightings: dict[Hashable, int] = {}
_current_notes, _is_recording = noted_ops.get, is_recording.get


def forget_recipes() -> None:
    _recipes.clear()
    _sightings.clear()


def _leave_to_function(args: Any, kwargs: Any) -> None:
    """The recipe of calls that can have none."""


def _key(function: Callable[..., Any], look: Look, args: Any, kwargs: Any) -> Hashable:
    key = function, _is_recording(), *map(look, args)
    return (*key, tuple(kwargs), *map(look, kwargs.values())) if kwargs else key


def _may_have_recipe(result: Any) -> bool:
    if not issubclass(type(result), Array) or ((trace := current_trace()) is not None and trace.is_staged):
        return False
    return result._host is not None and result._host.size <= MAX_ELEMENTS


def _count(key: Hashable, function: Callable[..., Any], look: Look, args: Any, kwargs: Any) -> None:
    if len(_sightings) >= MAX_RECIPES:
        _sightings.clear()
    _sightings[key] = count = _sightings.get(key, 0) + 1
    if count >= CALLS_BEFORE_LEARNING:
        if len(_recipes) >= MAX_RECIPES:
            forget_recipes()
        recipe = learn(function, look, args, kwargs)
        # The call may have changed a look, as when it read a view again whose memory had been written.
        _recipes[key] = recipe if recipe and key == _key(function, look, args, kwargs) else _leave_to_function


def with_recipes(function: Callable[..., Any], takes_operands: bool = False) -> Callable[..., Any]:
    """If it `takes_operands`, it never goes by the value of a float or of one of NumPy's arrays."""
    look = look_at_operands if takes_operands else look_at_values

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if _current_notes() is not None or current_journal() is not None:  # The caller must see each op.
            return function(*args, **kwargs)
        key: Hashable
        if kwargs or not 0 < len(args) < 4:
            key = _key(function, look, args, kwargs)
        elif len(args) == 2:  # The same, spelled out, which saves a fifth of the time of a call.
            key = function, _is_recording(), look(args[0]), look(args[1])
        elif len(args) == 1:
            key = function, _is_recording(), look(args[0])
        else:
            key = function, _is_recording(), look(args[0]), look(args[1]), look(args[2])
        if (recipe := _recipes.get(key)) is not None and (result := recipe(args, kwargs)) is not None:
            return result
        result = function(*args, **kwargs)
        if recipe is None and _may_have_recipe(result):
            _count(key, function, look, args, kwargs)
        return result

    return call
