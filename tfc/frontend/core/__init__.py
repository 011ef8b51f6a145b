"""The array, dtypes, symbolic sizes, the trace, and applying one op."""
