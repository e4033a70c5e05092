"""What can preempt now, and what that has cost."""

import json

from poolbot.ads.names import brief, short
from poolbot.classads.expr import Ad
from poolbot.classads.terms import never_true
from poolbot.history.causes import blamed_on
from poolbot.history.daemons import note_startds
from poolbot.history.history import History
from poolbot.history.runs_table import Selection, Total
from poolbot.history.schedds import recorded_gaps
from poolbot.history.view import cause_table
from poolbot.jobs.situation import CONSIDER
from poolbot.overrides.store import Store
from poolbot.overrides.view import describe_override
from poolbot.preemption import view
from poolbot.preemption.exposure import read_exposure
from poolbot.preemption.negotiator import negotiators
from poolbot.reply import Block, Bullets, Reply, Step
from poolbot.reply.words import core_hours, count
from poolbot.units import DAY


def show_preemption(store: Store, history: History) -> Reply:
    live = {negotiator: negotiator.read() for negotiator in negotiators(store)}
    active = [knobs for knobs in live.values() if knobs.flag(CONSIDER)]
    pauses = [pause for each, knobs in live.items() if not knobs.flag(CONSIDER) and (pause := each.wanted.pause)]
    exposure = read_exposure(store.collector, active, with_fates=False) if active else None
    lines, steps = view.ways(exposure) if exposure else [], []
    if exposure and exposure.can_preempt:
        can = "can" if exposure.rules or exposure.ranking else "may be able to"
        answer = f"The negotiator {can} preempt jobs. {view.at_stake(exposure)}"
        steps.append(Step("To stop it:", ("preemption", "pause"), "Plan a pause"))
    elif pauses:
        answer = f"Preemption is {describe_override(pauses[0], store.clock)}."
        steps.append(Step("To end the pause:", ("preemption", "resume"), "Plan the resumption"))
    else:
        why = "no rule and no RANK allows it" if active else f"{CONSIDER} is false"
        answer = f"The negotiator preempts no job, because {why}."

    now = store.clock.now()
    by_cause = history.runs.totals(
        Selection(now - 7 * DAY, now, causes=[*blamed_on("rival"), "preempt-expression"]), "cause"
    )
    total, least = sum(by_cause.values(), Total()), "at least " if recorded_gaps(history, now - 7 * DAY, now) else ""
    lost = f"{count(total.evictions, 'eviction')} and {core_hours(total.core_seconds)} core-hours"
    cost = f"In the last 7 d preemption cost {least}{lost}."
    if total.evictions:
        steps.append(Step("For what retirement time would save:", ("whatif", "retirement"), "What if"))
    blocks: list[Block] = [Bullets([*lines, *_by_nodes_themselves(history), cost]), cause_table(by_cause)]
    data = {
        "can_preempt": bool(exposure and exposure.can_preempt),
        "paused": bool(pauses) and not active,
        "exposed": exposure.jobs if exposure else 0,
        "evictions": total.evictions,
        "core_hours_lost": total.core_seconds / 3600,
    }
    return Reply(answer, blocks, steps, data)


def _by_nodes_themselves(history: History) -> list[str]:
    nodes, nothing = history.collector.last_polled().nodes, Ad({})
    policies = note_startds(history, nodes.values())
    evicts = {
        text: not never_true(json.loads(text).get("PREEMPT") or "false", nothing, nothing)
        for text in set(policies.values())
    }
    lines = []
    if own := [name for name, text in policies.items() if evicts[text]]:
        lines.append(f"By a node's own PREEMPT, which no pause stops: {brief(map(short, own))}.")
    if unread := nodes.keys() - policies.keys():
        lines.append(f"The PREEMPT of {brief(map(short, unread))} is unknown.")
    return lines
