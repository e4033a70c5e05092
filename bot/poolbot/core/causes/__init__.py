"""One file per cause of an interrupted run. A file's name is the cause's, and its docstring is its line in the manual.

Each has `ORDER` and `detect(case)`. Of the causes that fit, a proven one wins, and then the lowest order.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module

from poolbot.core.history.diagnosis import Diagnosis
from poolbot.core.history.evidence import Case
from poolbot.core.history.run import Run

# Raise this when a rule changes, and the service diagnoses every stored run again.
RULES_VERSION = 2
_CHECKPOINT = 1025
_REFUSED_BY_SLOT = (1003, 1006, *range(1026, 1037))


@dataclass(frozen=True)
class Cause:
    name: str
    text: str
    detect: Callable[[Case], Diagnosis | None]


@cache
def causes() -> dict[str, Cause]:
    modules = {
        found.name.replace("_", "-"): import_module(f"{__name__}.{found.name}")
        for found in pkgutil.iter_modules(__path__)
    }
    ordered = sorted(modules.items(), key=lambda item: item[1].ORDER)
    return {name: Cause(name, module.__doc__ or "", module.detect) for name, module in ordered}


def diagnose(case: Case) -> Diagnosis:
    found = [replace(diagnosis, cause=cause.name) for cause in causes().values() if (diagnosis := cause.detect(case))]
    # "other" is proven only in that a code was recorded, so any named cause goes before it.
    return min(found, key=lambda each: each.certainty != "proven" or each.cause == "other")


def is_interruption(run: Run) -> bool:
    """False for a planned restart after a checkpoint, and for a job that its slot turned away before it began."""
    bounced = run.code in _REFUSED_BY_SLOT or (not run.executed and run.duration < 60 and run.code >= 1000)
    return run.code != _CHECKPOINT and not bounced


def is_eviction(cause: str) -> bool:
    return cause != "user-action"
