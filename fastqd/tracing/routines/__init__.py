"""Traced forms of NumPy's functions on whole arrays, and of the arrays' methods.

Each takes the arguments that it can honour. A call with any other is made by NumPy if it is on constants, and is
otherwise refused. Importing this package registers them all.
"""

from fastqd.tracing.routines import algebra, choices, reductions, shapes

__all__ = ["algebra", "choices", "reductions", "shapes"]
