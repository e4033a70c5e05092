"""One file per verb. A file's docstring is its line in the help."""
