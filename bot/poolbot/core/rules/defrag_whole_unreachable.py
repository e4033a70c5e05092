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

from collections.abc import Iterator

from poolbot.core.defrag.knobs import CANCEL, REQUIREMENTS, WHOLE_EXPR
from poolbot.core.expr import Ad, evaluate, references, terms
from poolbot.core.policy import ads
from poolbot.core.policy.model import Finding, Policy
from poolbot.core.policy.probe import Probe, is_true, name_of

SEVERITY = "error"


def check(policy: Policy) -> Iterator[Finding]:
    real = [each.slot for each in policy.of("STARTD") if policy.live and each.slot.flag("PartitionableSlot")]
    for defrag in policy.of("DEFRAG"):
        whole, allowed = defrag.usable(WHOLE_EXPR), defrag.usable(REQUIREMENTS) or "true"
        # What a node must be to be drained, apart from being in use.
        fixed = [
            part
            for part in terms(allowed, "&&")
            if not {"cpus", "memory", "state", "numdynamicslots"} & set(map(name_of, references(part)))
        ]
        both = " && ".join(f"({part})" for part in (*fixed, whole))
        if not whole or len(terms(both, "&&")) > 30:
            continue
        if _contradicts(both):
            yield defrag.finding(
                f"{WHOLE_EXPR} is false even for an empty node that {REQUIREMENTS} lets defrag drain.",
                WHOLE_EXPR,
                REQUIREMENTS,
                CANCEL,
            )
        elif real and not any(is_true(evaluate(whole, _emptied(slot))) for slot in real):
            yield defrag.finding(
                f"{WHOLE_EXPR} is false for every node in the pool, even when it is empty.", WHOLE_EXPR, CANCEL
            )


def _contradicts(text: str) -> bool:
    nodes = (
        ads.free_slot(cores).updated({"PartitionableSlot": True, "Disk": 10**12})
        for cores in (8, 16, 32, 64, 1024, 4, 1)
    )
    varied = {"machine": (), "name": (), "opsys": (), "arch": (), "state": ("Drained",), "slotid": ()}
    return all(Probe(node, varied=varied).find(text) is None for node in nodes)


def _emptied(slot: Ad) -> Ad:
    free = {"Cpus": slot.value("TotalSlotCpus"), "Memory": slot.value("TotalSlotMemory"), "NumDynamicSlots": 0}
    return slot.updated(free | {"Disk": slot.value("TotalSlotDisk"), "GPUs": slot.value("TotalSlotGPUs")})
