"""No node that defrag may drain can ever count as whole.

Why it hurts: `DEFRAG_MAX_WHOLE_MACHINES` never stops it, and by default its drains are never cancelled early. It drains nodes
that are already free enough, down to their last job.

Example:

    DEFRAG_REQUIREMENTS = StartJobs =?= True
    DEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 8 && StartJobs =!= True

Fix: Make the two agree.

    DEFRAG_REQUIREMENTS = StartJobs =?= True
    DEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 8 && StartJobs =?= True
"""

import re
from collections.abc import Iterator

from poolbot.classads.expr import Ad, holds, names_in
from poolbot.classads.terms import terms
from poolbot.condor_config.edits import Reword
from poolbot.defrag.knobs import CANCEL, REQUIREMENTS, WHOLE_EXPR
from poolbot.policy import ads
from poolbot.policy.model import Finding, Policy, Subject
from poolbot.policy.probe import Probe, numbers_in, without_strings

SEVERITY = "error"
# What the drain itself changes.
_IN_USE = {"cpus", "memory", "disk", "gpus", "state", "activity", "numdynamicslots", "draining"}
_ANY_NODE = {"state": ("Drained",), "activity": ("Retiring",)} | dict.fromkeys(
    ("machine", "name", "opsys", "arch", "slotid", "memory", "totalmemory", "filesystemdomain", "uiddomain"), ()
)


def check(policy: Policy) -> Iterator[Finding]:
    nodes = [each.slot for each in policy.of("STARTD") if policy.live and each.slot.flag("PartitionableSlot")]
    for defrag in policy.of("DEFRAG"):
        whole = defrag.usable(WHOLE_EXPR)
        if not whole or any(name.startswith("child") for name in names_in(whole)):
            continue  # an expression about the jobs on a node is not meant for an empty one
        if _contradicts(whole, defrag.usable(REQUIREMENTS)):
            message = f"{WHOLE_EXPR} is false even for an empty node that {REQUIREMENTS} lets defrag drain."
            yield defrag.finding(message, WHOLE_EXPR, REQUIREMENTS, CANCEL, fix=_without_culprit(defrag))
        elif nodes and not any(holds(whole, each) for slot in nodes for each in (slot, _emptied(slot))):
            message = f"{WHOLE_EXPR} is false for every node in the pool, even when it is empty."
            yield defrag.finding(message, WHOLE_EXPR, CANCEL)


def _without_culprit(defrag: Subject) -> Reword | None:
    parts = terms(defrag.usable(WHOLE_EXPR), "&&")
    for part in reversed(parts[:10]):
        rest = " && ".join(f"({other})" for other in parts if other != part)
        if names_in(rest) & _IN_USE and not _contradicts(rest, defrag.usable(REQUIREMENTS)):
            return Reword(WHOLE_EXPR, part, "")
    return None


def _contradicts(whole: str, requirements: str) -> bool:
    """A search that fails proves nothing about what it cannot search, so such parts are left out."""
    wanted = list(filter(_is_searchable, terms(whole, "&&")))
    lasting = [part for part in terms(requirements, "&&") if _is_searchable(part) and not names_in(part) & _IN_USE]
    if len(wanted) + len(lasting) > 30:
        return False
    return not _some_node_meets([*lasting, *wanted] if _some_node_meets(lasting) else wanted)


def _is_searchable(part: str) -> bool:
    calls = set(re.findall(r"(\w+)\s*\(", without_strings(part).lower()))
    return 0 < len(part) < 500 and len(names_in(part)) < 6 and calls <= {"ifthenelse", "isundefined"}


def _some_node_meets(parts: list[str]) -> bool:
    text = " && ".join(f"({part})" for part in parts) or "true"
    sizes = dict.fromkeys((8, 1024, 1, *(int(number) + step for number in numbers_in(text)[:8] for step in (0, 1))))
    nodes = (ads.free_slot(cores).updated({"PartitionableSlot": True, "Disk": 10**12}) for cores in sizes if cores)
    return any(Probe(node, varied=_ANY_NODE).find(text) is not None for node in nodes)


def _emptied(slot: Ad) -> Ad:
    free = {name: slot.value(f"TotalSlot{name}") for name in ("Cpus", "Memory", "Disk", "GPUs")}
    return slot.updated(free | {"NumDynamicSlots": 0})
