"""Compiled functions, and artefacts."""
