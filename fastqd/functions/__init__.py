"""Users' own code: loading it, telling its versions apart, keeping its runs separate and compiling it."""
