"""Noting drains while they last, and each daemon's policy when it changes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from poolbot.ads.drain_reason import defrag_reason
from poolbot.ads.names import node_of
from poolbot.ads.node import Daemon, Node, config_stamp
from poolbot.classads.expr import Ad, expression, is_true
from poolbot.eviction.slot_policy import knobs_by_type, slot_type
from poolbot.history.evidence import NEGOTIATOR, DrainRecord, PolicyRecord, type_knob
from poolbot.history.history import History
from poolbot.history.observations import Observations
from poolbot.nodes.collector import CollectorView
from poolbot.parallel import ask_each
from poolbot.units import HOUR

DEFRAG = "defrag"
SLOT_CONSTRAINT = "NEGOTIATOR_SLOT_CONSTRAINT"
_POLICIES_PER_POLL = 200
_DEFRAG_LIST_LENGTH = 10
_AD_LIFETIME = 900  # for how long the collector lists a daemon that has gone


def note_drains(observations: Observations, nodes: Iterable[Node], now: float) -> None:
    drains = [
        DrainRecord(node.name, node.drain.integer("LastDrainStartTime"), node.drain_reason, seen=True)
        for node in nodes
        if node.drain
    ]
    observations.add_drains(drains)
    observations.still_draining(drains, now)


def note_defrag(history: History, listed: CollectorView) -> None:
    ads = listed.defrags
    now = int(listed.read_at)
    for ad in ads:
        attempts = [
            Ad({}).updated(entry) for entry in ad.values.get("recentdrainslist") or [] if isinstance(entry, dict)
        ]
        reason = defrag_reason(ad.text("Name"))
        drains = [DrainRecord(node_of(each.text("who")), each.integer("when"), reason, seen=False) for each in attempts]
        history.observations.add_drains(drains)
        full = len(drains) >= _DEFRAG_LIST_LENGTH
        complete_from = min(drain.started for drain in drains) + 1 if full else ad.integer("DaemonStartTime")
        history.observations.watch_defrag(ad.text("Name"), complete_from, ad.integer("MyCurrentTime"))
    if len(ads) == 1:  # the drains of several could not be told apart by their rates
        daemon = Daemon.of("defrag", ads[0])
        _note_policies(history, {DEFRAG: (daemon, config_stamp(ads[0]))}, history.policy_knobs("DEFRAG"))
    # That there is no defrag daemon now says nothing of last week.
    history.observations.watch_defrag("", 0 if ads else now - _AD_LIFETIME, now + 1)


def note_negotiators(history: History) -> dict[str, Daemon]:
    """By the keys of their policies."""
    ads = history.pool.ads("Negotiator", ("Name", "MyAddress", "DaemonStartTime", "DaemonLastReconfigTime"))
    by_key = {f"{NEGOTIATOR}:{ad.text('Name')}" if len(ads) > 1 else NEGOTIATOR: ad for ad in ads}
    daemons = {key: (Daemon.of("negotiator", ad), config_stamp(ad)) for key, ad in by_key.items()}
    history.fellow_negotiators.update(dict.fromkeys(by_key.keys() - {NEGOTIATOR}, history.clock.now()))
    _note_policies(history, daemons, [*history.policy_knobs("NEGOTIATOR"), SLOT_CONSTRAINT])
    return {key: daemon for key, (daemon, _) in daemons.items()}


def negotiator_keys(history: History) -> list[str]:
    """Those of several negotiators. One that has been unlisted for less than an hour may still be at work."""
    lately = history.clock.now() - HOUR
    return sorted(key for key, listed in list(history.fellow_negotiators.items()) if listed > lately)


def negotiator_of(slot: Ad, policies: Mapping[str, PolicyRecord | None]) -> str:
    """The key of the one that serves it. Empty if it may have been any of several whose policies differ."""
    serving = {
        key: policy and policy.knobs
        for key, policy in policies.items()
        if not policy
        or is_true(slot.updated({"Served": expression(policy.knobs.get(SLOT_CONSTRAINT) or "true")}).value("Served"))
    }
    first = next(iter(serving), "")
    return first if all(knobs == serving[first] for knobs in serving.values()) else ""


def note_startds(history: History, nodes: Iterable[Node], most: int | None = _POLICIES_PER_POLL) -> dict[str, str]:
    """Each node's knobs as JSON, if they are known. Beyond `most` nodes, those that must be asked wait for a later poll."""
    by_name = {node.name: node for node in nodes}
    daemons = {name: (node.startd, config_stamp(node.slots[0])) for name, node in by_name.items()}
    return _note_policies(history, daemons, history.policy_knobs("STARTD"), most, by_name)


def _note_policies(
    history: History,
    daemons: Mapping[str, tuple[Daemon, int]],
    names: Sequence[str],
    most: int | None = None,
    nodes: Mapping[str, Node] | None = None,
) -> dict[str, str]:
    """Only a daemon that has read its config again is asked, so an unchanged pool costs nothing."""
    observations, now = history.observations, history.clock.now()
    whole = cache(lambda knobs: json.loads(knobs).keys() >= set(names))  # an older release may have read fewer

    def current() -> dict[str, str]:
        stored = observations.current_policies(daemons)
        return {key: knobs for key, (stamp, knobs) in stored.items() if stamp >= daemons[key][1] and whole(knobs)}

    known = current()
    changed = [
        key for key in daemons if key not in known and daemons[key][1] and history.policy_retries.get(key, 0) < now
    ]
    if not changed:
        return known
    answers = ask_each(
        lambda key: _read_policy(history, daemons[key][0], names, (nodes or {}).get(key)), changed[:most]
    )
    with history.database.transaction():
        for key, knobs in answers.items():
            if isinstance(knobs, dict):
                observations.add_policy(key, daemons[key][1], knobs)
            else:  # a node behind a firewall is not asked again at every poll
                history.policy_retries[key] = now + 30 * history.collector.poll_interval
    return current()


def _read_policy(history: History, daemon: Daemon, names: Sequence[str], node: Node | None) -> dict[str, str]:
    """With what any type of slot has of its own, and then the type of each slot."""
    types = {slot.integer("SlotID"): slot_type(slot) for slot in node.slots} if node else {}
    by_type = knobs_by_type(set(types.values()) - {0})
    # By pattern, since few of those are set and each knob that is asked for costs a connection.
    knobs = history.pool.knobs(daemon, names, "|".join(by_type))
    if own := {name: knobs[name] for name in by_type if knobs[name]}:
        own |= {type_knob(number): str(each) for number, each in types.items()}
    return {name: knobs[name] for name in names} | own
