"""Rewriting a user's function, so that its branches, loops, calls and subscripts ask tfc what to do."""
