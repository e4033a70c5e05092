"""`DEFRAG_WHOLE_MACHINE_EXPR` has an `||` outside all brackets.

Why it hurts: The daemon appends `&& PartitionableSlot ...` without adding brackets. The first alternative then also matches
the slots of running jobs, so a full node counts as whole, and defrag stops early.

Example:

    DEFRAG_WHOLE_MACHINE_EXPR = Cpus >= 8 || Cpus == TotalCpus

Fix: Bracket it.

    DEFRAG_WHOLE_MACHINE_EXPR = (Cpus >= 8 || Cpus == TotalCpus)
"""

from collections.abc import Iterator

from poolbot.classads.terms import terms
from poolbot.defrag.knobs import WHOLE_EXPR
from poolbot.eviction.advice import Fix
from poolbot.policy import ads
from poolbot.policy.model import Finding, Policy
from poolbot.policy.probe import Probe

SEVERITY = "error"


def check(policy: Policy) -> Iterator[Finding]:
    in_use = ads.busy_slot().updated({"DynamicSlot": True, "TotalCpus": 64})
    for defrag in policy.of("DEFRAG"):
        whole = defrag.usable(WHOLE_EXPR)
        probe = Probe(
            in_use, varied={"cpus": (), "memory": (), "totalslotcpus": ()}, absent=frozenset({"partitionableslot"})
        )
        if whole and len(terms(f"{whole} && false", "&&")) == 1 and _matches(probe, f"{whole} && false"):
            fix = Fix("manager", "to bracket it", f"{WHOLE_EXPR} = ($({WHOLE_EXPR}))")
            yield defrag.finding(
                f"{WHOLE_EXPR} escapes the filter that the daemon appends, so busy nodes count as whole.",
                WHOLE_EXPR,
                fix=fix,
            )


def _matches(probe: Probe, text: str) -> bool:
    whole_node = Probe(probe.my.updated({"Cpus": 64, "TotalSlotCpus": 64}), absent=probe.absent)
    return probe.find(text) is not None or whole_node.find(text) is not None
