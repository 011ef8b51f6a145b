"""Derivatives at the points where the rules alone would give NaN, or a wrong number.

The quick form of a derivative is what the rules give. It cannot be trusted where a structural zero has met an infinity,
or where values of a factorisation are close. The careful form follows every zero, and takes the limit from beside the
point. It is larger and slower, so it runs only where the quick form has found such a point.
"""

from __future__ import annotations

from enum import Enum

from tfc.ir.errors import CarefulFormNeeded, LimitNeeded


class Form(Enum):
    # These two raise `CarefulFormNeeded`, for a caller that can make the next form when it is needed.
    QUICK = "quick"
    # It takes limits, and leaves the zeros as they are in the quick form.
    LIMIT = "limit"
    CAREFUL = "careful"
    # The quick form and then the careful one, for code that stands alone.
    BOTH = "both"

    @property
    def follows_every_zero(self) -> bool:
        return self in (Form.CAREFUL, Form.BOTH)

    def after(self, failure: CarefulFormNeeded) -> Form:
        if self.follows_every_zero:
            raise failure
        return Form.LIMIT if self is Form.QUICK and isinstance(failure, LimitNeeded) else Form.CAREFUL
