"""Users' own functions: problems, variations and scores."""
