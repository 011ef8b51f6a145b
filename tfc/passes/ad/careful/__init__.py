"""Derivatives at the points where the rules alone would give NaN, or a wrong number.

The quick form of a derivative is what the rules give. It cannot be trusted where a structural zero has met an infinity,
or where values of a factorisation are close. The careful form follows every zero, and takes the limit from beside the
point. It is larger and slower, so it runs only where the quick form has found such a point.
"""

from enum import Enum


class Form(Enum):
    # Raises `CarefulFormNeeded`, for a caller that can make the other form when it is needed.
    QUICK = "quick"
    CAREFUL = "careful"
    # Tries the quick form first, for code that stands alone.
    BOTH = "both"
