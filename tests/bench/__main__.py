"""`make bench`, or `make bench ONLY="small churn"`. Prints a Markdown table; nothing here is a test."""

import sys
from importlib import import_module

from tests.generated import table

SECTIONS = (
    "targets",
    "old_series",
    "fourfold",
    "running",
    "small",
    "large",
    "limits",
    "runs",
    "deadlines",
    "whatif",
    "churn",
)

rows = []
for name in sys.argv[1:] or SECTIONS:
    for row in import_module(f"tests.bench.{name}").measure():
        print(" | ".join(row.cells()), file=sys.stderr, flush=True)
        rows.append(row.cells())
print(table(["Work", "poolbot", "Baseline", "Ratio", "Target", "Met"], rows))
