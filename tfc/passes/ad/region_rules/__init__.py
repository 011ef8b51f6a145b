"""The rules of the ops with regions, which run the AD passes on those regions."""

from tfc.passes.ad.region_rules import branches, custom, fixed_points, loops

__all__ = ["branches", "custom", "fixed_points", "loops"]
