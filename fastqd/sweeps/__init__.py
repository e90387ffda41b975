"""Sweeps: from an experiment to the runs that a results file lacks, for any engine."""
