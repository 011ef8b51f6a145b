"""Nested containers of arrays, as the transforms take them apart."""

from tfc.frontend.core.pytrees import flatten

__all__ = ["flatten"]
