"""Stored runs, as the objects and tables that people use."""
