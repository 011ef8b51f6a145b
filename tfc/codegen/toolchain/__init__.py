"""Targets, the call of IREE's compiler, and the disk cache."""
