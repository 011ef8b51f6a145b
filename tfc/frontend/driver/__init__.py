"""Running the passes, compiling a module, and calling it."""
