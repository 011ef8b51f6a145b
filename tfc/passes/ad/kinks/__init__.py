"""Makes the derivatives of a smooth function exact where it has a kink inside, such as `norm(x)**2` at 0.

The chain rule loses them, since a kink has the derivative 0. But what is computed from a magnitude `r` is an even
function of it plus an odd one. The even part is smooth, as a function of `r*r`. If the whole has a derivative at the
kink, the odd part adds nothing to it. So at the kink a value takes the derivatives of its even part.

    %r = norm %x                     %y = cos %r
    %y = cos %r          =>          %e = 1 - sum(%x * %x) / 2
                                     %z = select (%r == 0), (%y, with the derivatives of %e), %y

Values, and derivatives away from a kink, change at most in their rounding.
"""

from tfc.passes.ad.kinks.driver import smooth_kinks, smooth_to_order
from tfc.passes.ad.kinks.orders import more_derivatives

__all__ = ["more_derivatives", "smooth_kinks", "smooth_to_order"]
