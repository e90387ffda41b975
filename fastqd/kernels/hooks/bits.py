"""`trailing_zeros(n)`, for kernels: the position of the lowest set bit of a whole number."""

from numba.cpython.unsafe.numbers import trailing_zeros

__all__ = ["trailing_zeros"]
