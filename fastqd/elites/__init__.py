"""The MAP-Elites engine."""
