"""Rules of the factorisations and solves."""

from tfc.passes.ad.rules.factorizations import eigen, functions, singular, triangular

__all__ = ["eigen", "functions", "singular", "triangular"]
