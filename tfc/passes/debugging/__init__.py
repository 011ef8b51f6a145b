"""What the passes do for `tfc.debug` and for `TFC_CHECK`."""
