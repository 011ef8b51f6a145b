"""The derivative of a function for given activity, as a context caches it."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from tfc.frontend.core.lru import BoundedCache, CacheLimits
from tfc.frontend.core.rule_sets import RuleSet, using
from tfc.frontend.driver.program import wrap_request
from tfc.frontend.tracing.function import EagerFunction
from tfc.ir import ops
from tfc.ir.builder import copy_function
from tfc.ir.locks import cached_property
from tfc.ir.module import Function, Module
from tfc.ir.types import Axes
from tfc.passes.ad.activity import active_values
from tfc.passes.ad.careful import Form
from tfc.passes.ad.differentiate import differentiate
from tfc.passes.ad.kinks import more_derivatives
from tfc.passes.debugging.mode import checks_nan

# About what MLIR and the key hold for one op.
_BYTES_PER_OP = 400
# The ops that a derivative holds for each op of its function.
_GROWTH = 4


class Derivative:
    """Its function takes the primal inputs, then the seeds that have an effect, and gives the results that are active.

    Those are at the positions `wrt` and `of`. If there are none, it has no function.
    """

    def __init__(self, primal: Function, request: ops.Op, wrt: Axes, of: Axes, rules: RuleSet) -> None:
        self.rules = rules
        with using(rules), more_derivatives():
            differentiate(primal.module, Form.BOTH)
            active, arguments, results = active_values(primal, wrt, of), primal.arguments, primal.results
            self.wrt = tuple(i for i in wrt if arguments[i] in active)
            self.of = tuple(i for i in of if results[i] in active)
        self._request = wrap_request(request, primal, self.wrt, self.of) if self.of else None
        self.bytes = _BYTES_PER_OP * (1 + (_GROWTH if self.of else 1) * sum(1 for _ in primal.walk()))

    @cached_property
    def function(self) -> Function | None:
        """For a graph, which may be differentiated again, or run where these rules are not in force."""
        if self._request is None:
            return None
        function = copy_function(self._request, Module(), public=True)
        with using(self.rules), more_derivatives():
            differentiate(function.module, Form.BOTH)
        return function

    @cached_property
    def eager(self) -> EagerFunction:
        assert self._request is not None
        with using(self.rules):
            return EagerFunction(self._request)


class TransformCache(BoundedCache[Derivative]):
    def __init__(self, rules: RuleSet, limits: CacheLimits) -> None:
        super().__init__(limits, lambda derivative: derivative.bytes)
        self.rules = rules

    def derive(
        self, structure: Hashable, primal: Callable[[], Function], request: ops.Op, wrt: Axes, of: Axes
    ) -> Derivative:
        """`primal` makes a function that may be changed. Rules are only added, so their number tells sets apart."""
        key = structure, request, wrt, of, len(self.rules), checks_nan()
        return self.get(key, lambda: Derivative(primal(), request, wrt, of, self.rules))
