"""Passes over the `tfc` dialect. Each reads and writes only IR, and runs alone under `tfc opt`."""
