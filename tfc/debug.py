"""Printing and calling Python from compiled code."""

from tfc.frontend.debugging.callbacks import callback
from tfc.frontend.debugging.printing import print

__all__ = ["callback", "print"]
