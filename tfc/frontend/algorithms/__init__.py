"""The array functions that rest on a loop, on `vmap` or on sorting."""
