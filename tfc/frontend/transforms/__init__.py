"""Derivatives, `vmap`, loops and branches."""
