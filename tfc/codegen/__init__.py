"""From the `tfc` dialect to StableHLO, to the input of IREE, to a compiled module."""
