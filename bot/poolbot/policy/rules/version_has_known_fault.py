"""A daemon's release has a known fault or limit that bears on evictions.

Why it hurts: No setting cures it, and it is easily taken for a fault of the policy.

Example: A 23.9 startd, which gives every eviction the same code.

Fix: Upgrade, or allow for it.
"""

from collections.abc import Iterator

from poolbot.policy.model import Finding, Policy, Subject

SEVERITY = "info"
# The daemon, the first release with the fault, and the first without. The first and last are from release notes.
_KNOWN = (
    ("STARTD", (0,), (8, 8, 3), "a peaceful stop can kill jobs that have no retirement time"),
    ("STARTD", (0,), (24, 3), "nearly every eviction gets code 1005, so most causes can only be inferred"),
    ("SCHEDD", (0,), (24, 12, 4), "a remote history query stops silently after 50,000 records"),
    (
        "SCHEDD",
        (25, 4),
        (26,),
        "LastVacateTime stays at a job's first eviction, which misleads a periodic rule that reads it",
    ),
    (
        "DEFRAG",
        (0,),
        (24, 0, 16),
        "the daemon can crash if many slots tie in DEFRAG_RANK, or if that reads time() or random()",
    ),
)


def check(policy: Policy) -> Iterator[Finding]:
    for subject in policy.subjects:
        for kind, first, fixed, fault in _KNOWN:
            is_affected = kind == subject.kind and subject.version and first <= subject.version < fixed
            if is_affected and ("LastVacateTime" not in fault or _reads_vacate_time(subject)):
                yield subject.finding(f"In HTCondor {'.'.join(map(str, subject.version))}, {fault}.")


def _reads_vacate_time(schedd: Subject) -> bool:
    return any("lastvacatetime" in rule.lower() for rule in schedd.knobs.values.values())
