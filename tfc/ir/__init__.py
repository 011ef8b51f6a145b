"""The `tfc` dialect: sizes, types, ops, and the MLIR modules that hold them."""
