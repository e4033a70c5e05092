"""Which preemptions another rule would have allowed, and how many drains another pace of defrag would have started."""

from collections.abc import Mapping, Sequence

from poolbot.classads.expr import Ad, canonical, evaluate, is_true, references
from poolbot.classads.terms import at_the_time, never_true
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag.cycle import Tuning
from poolbot.defrag.knobs import CONCURRENT, RATE, WHOLE
from poolbot.history.causes import blamed_on
from poolbot.history.daemons import DEFRAG
from poolbot.history.evidence import NEGOTIATOR
from poolbot.history.history import History
from poolbot.history.quota import as_negotiated
from poolbot.history.recorder import case_of
from poolbot.history.replayable import Replayable
from poolbot.jobs.situation import POLICY
from poolbot.units import HOUR
from poolbot.whatif.past import Policies, policy_at
from poolbot.whatif.replay import Chances, Drain, Past
from poolbot.whatif.values import Values

_MOST_EVALUATED = 2000  # preemptions, newest first, on which a rule is tried
_BINDING = 0.8  # a cap that was this full on average held defrag back


def read_chances(history: History, past: Past, values: Values, policies: Policies) -> Chances:
    return Chances(
        _drain_weights(past.drains, values.defrag, policies), _allowed(history, past.others, values, policies)
    )


def _allowed(
    history: History, runs: Sequence[Replayable], values: Values, policies: Policies
) -> dict[int, bool | None]:
    rivals = set(blamed_on("rival"))
    if values.consider is False:
        return {run.run: False for run in runs if run.cause in rivals}
    if values.rule is None:
        return {}
    # While a pool has several negotiators, no one rule is known to have held.
    several = max((each[-1].since for key, each in policies.items() if key.startswith(f"{NEGOTIATOR}:")), default=-1)
    records = [record for record in policies.get(NEGOTIATOR, ()) if record.since >= several]
    nothing, rule = Ad({}), canonical(values.rule)
    differs = {text: canonical(text) != rule for text in {record.knobs.get(POLICY, "") for record in records}}
    # RANK needs no leave of that rule.
    ruled = [run for run in runs if run.cause in rivals - {"machine-rank"}]
    ruled = [run for run in ruled if (knobs := policy_at(records, run.ended)) is None or differs[knobs.get(POLICY, "")]]
    if never_true(values.rule, nothing, nothing):
        return {run.run: None if run.cause == "preemption" else False for run in ruled}
    if not references(values.rule):
        return {}
    allowed: dict[int, bool | None] = dict.fromkeys((run.run for run in ruled), None)
    for stored in history.runs.with_ids([run.run for run in ruled[-_MOST_EVALUATED:] if run.cause != "preemption"]):
        # Undefined may only mean that the record lacks what the rule reads.
        verdict = evaluate(at_the_time(values.rule), *as_negotiated(case_of(history, stored)))
        allowed[stored.id] = None if verdict is None else is_true(verdict)
    return allowed


def _drain_weights(drains: Sequence[Drain], values: Mapping[str, float], policies: Policies) -> dict[int, float | None]:
    own = {index: drain for index, drain in enumerate(drains) if drain.by_defrag}
    if not values or not own:
        return {}
    lasted = sum(max(run.ended for run in drain.runs) - drain.began for drain in own.values())
    began = [drain.began for drain in own.values()]
    period = max(1, lasted / len(own) + max(began) - min(began))
    weights: dict[int, float | None] = {}
    by_policy: dict[int, float | None] = {}
    for index, drain in own.items():
        knobs = policy_at(policies.get(DEFRAG, ()), drain.began)
        if id(knobs) not in by_policy:
            by_policy[id(knobs)] = _weight(knobs, values, lasted / period, len(own) * HOUR / period)
        weights[index] = by_policy[id(knobs)]
    return weights


def _weight(
    recorded: Mapping[str, str] | None, values: Mapping[str, float], at_once: float, per_hour: float
) -> float | None:
    """Drains follow the rate until they meet the cap. How often the limit on whole nodes held defrag back is not recorded."""
    if 0 in values.values():
        return 0
    if recorded is None:
        return None
    old, new = (
        Tuning(Knobs(recorded)),
        Tuning(Knobs({**recorded, **{name: str(value) for name, value in values.items()}})),
    )
    if all(old.limit(name) == new.limit(name) for name in (RATE, CONCURRENT, WHOLE)):
        return 1
    held_back = at_once >= _BINDING * old.cap(CONCURRENT)
    if old.off or old.cap(WHOLE) != new.cap(WHOLE) or (held_back and new.cap(CONCURRENT) > old.cap(CONCURRENT)):
        return None
    by_rate = min(1, new.rate / per_hour) if held_back else new.rate / old.rate
    return min(by_rate, new.cap(CONCURRENT) / max(at_once, 1e-9))
