"""The ant engine: genetic programming on food trails."""
