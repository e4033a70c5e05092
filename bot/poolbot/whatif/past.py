"""Reading the evictions and drains of a period, in the form in which they are replayed."""

import json
from collections.abc import Mapping, Sequence
from functools import cache

from poolbot.ads.drain_reason import MARK, is_defrag_reason
from poolbot.ads.node import DEFAULT_VACATE_TIME
from poolbot.classads.expr import evaluate
from poolbot.condor_config.knobs import Knobs
from poolbot.eviction.retirement import seconds_until_soft_kill
from poolbot.history.evidence import PolicyRecord
from poolbot.history.history import History
from poolbot.history.replayable import DRAINS, FINISHED, Replayable
from poolbot.history.runs_table import Selection
from poolbot.whatif.replay import Drain, Past

Policies = Mapping[str, Sequence[PolicyRecord]]
_TOGETHER = 10  # seconds within which one node's notices are taken for one drain
_value_of = cache(evaluate)


def read_past(history: History, selection: Selection, policies: Policies) -> Past:
    evicted = history.replayables.within(selection)
    seen = history.replayables.drains(selection)
    over_by = {(node, began): max(began, last) + 2 * history.collector.poll_interval for node, began, _, last in seen}
    reasons = {
        (node, began): reason
        for node, began, reason, _ in seen
        # A marked drain waits for every job, whatever the policy.
        if not reason.startswith(MARK) and (selection.causes is None or is_defrag_reason(reason))
    }
    # A drain that was called off did not wait for the jobs that ended later.
    finished = [row for row in history.replayables.finished_during(list(reasons)) if row[3] <= over_by[row[:2]]]
    drained = [run for run in evicted if run.cause in DRAINS]
    drained += filter(None, (_waited_for(policies.get(row[0], ()), *row) for row in finished))
    drained.sort(key=lambda run: (run.node, run.notice))
    cores, drains = history.collector.known.cores(), list[Drain]()
    for run in drained:
        last = drains[-1] if drains else None
        if last and last.runs[0].node == run.node and run.notice - last.began <= _TOGETHER:
            last.runs.append(run)
        else:
            by_defrag = run.cause == "defrag" or is_defrag_reason(reasons.get((run.node, run.notice), ""))
            drains.append(Drain(run.notice, cores.get(run.node, 0), [run], by_defrag))
    return Past(drains, [run for run in evicted if run.cause not in DRAINS], history.run_times())


def present_policies(history: History) -> list[Knobs | None]:
    """Of the nodes that the pool has had lately, as last recorded. None stands for any that were never read."""
    nodes = history.collector.known.cores()
    recorded = history.observations.current_policies(nodes)
    found: list[Knobs | None] = [Knobs(json.loads(text)) for text in {text for _, text in recorded.values()}]
    return found if len(recorded) == len(nodes) else [*found, None]


def policy_at(records: Sequence[PolicyRecord], moment: float) -> Mapping[str, str] | None:
    return next((record.knobs for record in reversed(records) if record.since <= moment), None)


def _waited_for(
    records: Sequence[PolicyRecord], node: str, began: int, started: int, ended: int, cpus: int
) -> Replayable | None:
    """None if it ran for longer than the drain would have let it, so the drain had been called off."""
    knobs = policy_at(records, began) or {}
    granted, vacate = (_value_of(knobs.get(name, "")) for name in ("MAXJOBRETIREMENTTIME", "MACHINEMAXVACATETIME"))
    granted = granted if isinstance(granted, int | float) else None
    vacate = vacate if isinstance(vacate, int | float) else DEFAULT_VACATE_TIME
    if (
        granted is not None
        and ended > began + seconds_until_soft_kill(granted, began - started, vacate, None) + _TOGETHER
    ):
        return None
    return Replayable(
        ended, 0, node, "", FINISHED, started, began, cpus, 0, False, granted, None, vacate, None, ended - started
    )
