"""The first stage: from StableHLO to a typed graph of the ops that have kernels."""
