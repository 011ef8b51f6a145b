"""Contractions that are too large for one memory, on a Dask cluster."""

from tfc.distributed.contraction import einsum

__all__ = ["einsum"]
