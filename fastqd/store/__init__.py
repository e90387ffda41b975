"""Results files: the format in docs/file-format.md, written so that no crash can damage one."""
