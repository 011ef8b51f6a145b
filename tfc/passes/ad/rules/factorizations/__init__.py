"""Rules of the factorisations and solves."""

from tfc.passes.ad.rules.factorizations import banded, eigen, functions, singular, triangular

__all__ = ["banded", "eigen", "functions", "singular", "triangular"]
