"""Measures where a compiled function spends its time, by the lines of its source."""
