"""The verbs' names and one-line descriptions, read without importing them, so that --help is instant."""

import ast
from functools import cache
from pathlib import Path

TERMINAL_ONLY = "(terminal only)"


@cache
def catalog() -> dict[str, str]:
    files = sorted((Path(__file__).parent / "verbs").glob("[a-z]*.py"))
    return {path.stem: ast.get_docstring(ast.parse(path.read_bytes().partition(b"\n\n")[0])) or "" for path in files}
