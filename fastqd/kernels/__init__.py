"""Building blocks of both engines' kernels."""
