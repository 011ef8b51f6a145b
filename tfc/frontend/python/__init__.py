"""What Python's own constructs mean for traced values. Converted code calls these through `helpers.py`."""
