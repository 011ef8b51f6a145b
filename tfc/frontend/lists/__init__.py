"""Lists of arrays of different sizes, in a form that compiled code can index and carry."""
