"""Making the functions of a module stand for SciPy's."""

from __future__ import annotations

from typing import Any

from tfc.frontend.core.dispatch import scipy_function
from tfc.frontend.numpy.new_arrays import giving_new_arrays


def publish(namespace: dict[str, Any]) -> None:
    """Wrap and register all that a module of `tfc.scipy` names in its `__all__`."""
    module = namespace["__name__"]
    for name in namespace["__all__"]:
        register = scipy_function(module.removeprefix("tfc.scipy."), name)
        namespace[name] = register(giving_new_arrays(namespace[name], module))
