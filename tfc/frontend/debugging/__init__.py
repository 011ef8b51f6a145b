"""`tfc.debug`: printing and calling Python from compiled code."""
