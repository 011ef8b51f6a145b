"""Writing kernels: typed SSA registers with operators, which print as MLIR."""
