"""What every other package builds on: settings, records, errors and seeds. Nothing here loads Numba."""
