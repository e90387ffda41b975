"""Results files: the format in docs/format.md, written so that no crash can damage one."""
