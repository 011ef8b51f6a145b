"""Choosing when eager calls get recipes."""

import math
from contextlib import contextmanager

import pytest

from tfc.frontend.recipes import book


@contextmanager
def learning(at_once):
    """From an empty book, which learns at the first call of each look, or never."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(book, "CALLS_BEFORE_LEARNING", 1 if at_once else math.inf)
        book.forget_recipes()
        yield
    book.forget_recipes()
