"""What a `for` goes through, as a number of steps and the item of each."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfc.frontend.core import ranges
from tfc.frontend.core.array import Array
from tfc.frontend.core.attempts import ask_for_value
from tfc.frontend.core.conversion import as_array, check, weakened, with_magnitude
from tfc.frontend.core.dynamic_sizes import measure
from tfc.frontend.core.sizes import SymbolicSize, as_dim, as_size
from tfc.frontend.core.trace import current_scope, has_example, holds, specialize
from tfc.frontend.functions.elementwise import sign
from tfc.frontend.indexing.bounds import is_traced
from tfc.frontend.lists.array_list import ArrayList
from tfc.frontend.python.calls import call
from tfc.frontend.python.notes import is_staging
from tfc.frontend.python.plain_lists import Holding
from tfc.frontend.python.subscripts import indexed
from tfc.frontend.transforms.branches import scalar_of
from tfc.ir import dims
from tfc.ir.dims import Dim
from tfc.ir.errors import ArgumentError
from tfc.ir.relations import at_most
from tfc.ir.types import INT64

_ENDLESS = 2**62


@dataclass
class Steps:
    # Their number, unless it is negative.
    reach: Dim
    item: Callable[[Any], Any]
    # What the items are taken from.
    sources: Sequence[Any] = ()
    # Python's own iterator, where there is one. It also sees a list that changes on the way.
    plain: Callable[[], Iterator[Any]] | None = None

    @functools.cached_property
    def count(self) -> Dim:
        return ranges.larger(self.reach, 0, current_scope().limits)

    def __iter__(self) -> Iterator[Any]:
        return self.plain() if self.plain else map(self.item, range(specialize(self.count)))


def steps_of(items: Any) -> Steps | None:
    if type(items) is Steps:
        return items
    if type(items) is range:
        reach = -((items.start - items.stop) // items.step)
        return Steps(min(reach, _ENDLESS), lambda k: items.start + items.step * k, (), items.__iter__)
    if isinstance(items, Array) and items.ndim:
        return Steps(items._type.shape[0], lambda k: items[k], [items])
    if isinstance(items, ArrayList):
        return Steps(items._length, items.__getitem__, [items])
    if type(items) in (list, tuple) or (type(items) is np.ndarray and items.ndim):
        return Steps(len(items), lambda k: indexed(items)[k], [items], lambda: _each_of(items))
    return None


def _each_of(items: Any) -> Iterator[Any]:
    holding = Holding.of(items) if type(items) is list else None
    return map(holding.__getitem__, range(len(items))) if holding else iter(items)


def _range(*bounds: Any) -> Any:
    if not 1 <= len(bounds) <= 3 or not any(is_traced(x) or type(x) is SymbolicSize for x in bounds):
        return range(*bounds)
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    for bound in filter(is_traced, bounds):
        ask_for_value(bound, as_bound=True)
    if any(map(is_traced, bounds)) or not has_example(dims.symbols([as_dim(step)])) or not step:
        return _traced_range(*(as_array(scalar_of("a bound of range", x, "biu"), INT64) for x in (start, stop, step)))
    first, last, stride = map(as_dim, (start, stop, step))
    direction = 1 if holds(at_most(1, stride)) else -1
    reach = dims.ceildiv(direction * (last - first), direction * stride)
    return Steps(reach, lambda k: as_size(first) + as_size(stride) * k, bounds)


def _traced_range(start: Array, stop: Array, step: Array) -> Steps:
    check(step != 0, ArgumentError, "the step of range is zero")
    count = measure((stop - start + step - sign(step)) // step if step._data is None or step != 1 else stop - start)

    def item(k: Any) -> Any:
        if start._data is not None and step._data is not None:
            return int(start) + int(step) * k
        return with_magnitude(weakened(start + step * k), 2**63)

    return Steps(count, item, [start, stop, step])


def _enumerate(items: Any, start: Any = 0) -> Any:
    if (inner := steps_of(items)) is None:
        return enumerate(items, start)
    plain = inner.plain and type(start) is int and (lambda: enumerate(inner, start))
    return Steps(inner.reach, lambda k: (start + k, inner.item(k)), [*inner.sources, start], plain or None)


def _zip(*each: Any, strict: bool = False) -> Any:
    found = [steps for steps in map(steps_of, each) if steps is not None]
    if not found or len(found) < len(each) or (strict and len({steps.count for steps in found}) > 1):
        return zip(*each, strict=strict)
    reach = functools.reduce(lambda a, b: ranges.smaller(a, b, current_scope().limits), (x.reach for x in found))
    plain = (lambda: zip(*found, strict=strict)) if all(steps.plain for steps in found) else None
    return Steps(reach, lambda k: tuple(x.item(k) for x in found), [s for x in found for s in x.sources], plain)


def _reversed(items: Any) -> Any:
    if (inner := steps_of(items)) is None or type(items) is range:
        return reversed(items) if inner is None else items[::-1]
    plain = (lambda: reversed(items)) if inner.plain and inner is not items else None
    return Steps(inner.reach, lambda k: inner.item(as_size(inner.reach - 1) - k), inner.sources, plain)


def _product(*each: Any, repeat: int = 1) -> Any:
    if not each or any(type(items) is not range for items in each):
        return itertools.product(*each, repeat=repeat)
    axes = list(each) * repeat
    strides = [math.prod(map(len, axes[i + 1 :])) for i in range(len(axes))]

    def item(k: Any) -> tuple[Any, ...]:
        return tuple(x.start + x.step * (k // stride % len(x)) for x, stride in zip(axes, strides))

    return Steps(math.prod(map(len, axes)), item, (), lambda: itertools.product(*axes))


def _ndindex(*shape: Any) -> Any:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    return _product(*map(range, sizes)) if sizes and min(sizes) >= 0 else np.ndindex(*shape)


def _count(start: Any = 0, step: Any = 1) -> Any:
    if type(start) is not int or type(step) is not int:
        return itertools.count(start, step)
    return Steps(_ENDLESS, lambda k: start + step * k, (), lambda: itertools.count(start, step))


_MAKERS: dict[int, Callable[..., Any]] = {
    id(function): maker
    for function, maker in (
        *((range, _range), (enumerate, _enumerate), (zip, _zip), (reversed, _reversed)),
        *((itertools.product, _product), (itertools.count, _count), (np.ndindex, _ndindex)),
    )
}


def steps(function: Any) -> Any:
    """What a `for` calls in the place of `function`, to get what it goes through."""
    return _MAKERS[id(function)] if id(function) in _MAKERS and is_staging() else call(function)
