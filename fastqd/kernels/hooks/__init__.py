"""All that fastqd takes from outside Numba's public API.

Any release of Numba may change these things. The tests in `tests/kernels` say what each module assumes.
"""
