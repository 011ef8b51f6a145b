"""Rules of the factorisations and solves."""
