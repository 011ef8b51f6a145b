"""Factorisations and solves, by LAPACK."""
