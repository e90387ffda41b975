"""Compiler options that Numba does not document."""

# The function counts no references to arrays, and so cannot allocate any.
NO_REFERENCE_COUNTS = {"_nrt": False}
# Each wrapper that is left out shortens compiling and loading.
NO_C_WRAPPER = {"no_cfunc_wrapper": True}
# Without this wrapper only compiled code can call the function.
NO_PYTHON_WRAPPER = {"no_cpython_wrapper": True}
