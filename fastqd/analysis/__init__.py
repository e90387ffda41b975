"""Statistics and tables, from results or from a table of runs. Nothing here loads a kernel."""
