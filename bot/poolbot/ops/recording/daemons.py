"""Noting drains while they last, and each daemon's policy when it changes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from poolbot.condor.pool import ask_each
from poolbot.core.expr import Ad
from poolbot.core.history.evidence import DrainRecord
from poolbot.core.knobs import Knobs
from poolbot.core.names import node_of
from poolbot.core.node import Daemon, Node, config_stamp, defrag_reason
from poolbot.core.rules import knobs_of
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

NEGOTIATOR = "negotiator"
_POLICIES_PER_POLL = 200
_DEFRAG_LIST_LENGTH = 10
_AD_LIFETIME = 900  # for how long the collector lists a daemon that has gone


def note_drains(site: Site, nodes: Iterable[Node]) -> None:
    site.store.observations.add_drains(
        DrainRecord(node.name, node.drain.integer("LastDrainStartTime"), node.drain_reason, seen=True)
        for node in nodes
        if node.drain
    )


def note_defrag(site: Site, roster: Roster) -> None:
    ads = roster.defrags
    now = int(site.now() - roster.age)
    for ad in ads:
        attempts = [
            Ad({}).updated(entry) for entry in ad.values.get("recentdrainslist") or [] if isinstance(entry, dict)
        ]
        reason = defrag_reason(ad.text("Name"))
        drains = [DrainRecord(node_of(each.text("who")), each.integer("when"), reason, seen=False) for each in attempts]
        site.store.observations.add_drains(drains)
        full = len(drains) >= _DEFRAG_LIST_LENGTH
        complete_from = min(drain.started for drain in drains) + 1 if full else ad.integer("DaemonStartTime")
        site.store.observations.watch_defrag(ad.text("Name"), complete_from, ad.integer("MyCurrentTime"))
    # That there is no defrag daemon now says nothing of last week.
    site.store.observations.watch_defrag("", 0 if ads else now - _AD_LIFETIME, now + 1)


def note_negotiator(site: Site) -> Daemon | None:
    ads = site.pool.ads("Negotiator", ("Name", "MyAddress", "DaemonStartTime", "DaemonLastReconfigTime"))
    if not ads:
        return None
    negotiator = Daemon.of("negotiator", ads[0])
    _note_policies(site, {NEGOTIATOR: (negotiator, config_stamp(ads[0]))}, knobs_of("NEGOTIATOR"))
    return negotiator


def note_startds(site: Site, nodes: Iterable[Node], most: int | None = _POLICIES_PER_POLL) -> dict[str, str]:
    """Each node's knobs as JSON, if they are known. Beyond `most` nodes, those that must be asked wait for a later poll."""
    daemons = {node.name: (node.startd, config_stamp(node.slots[0])) for node in nodes}
    return _note_policies(site, daemons, knobs_of("STARTD"), most)


def _note_policies(
    site: Site, daemons: Mapping[str, tuple[Daemon, int]], names: Sequence[str], most: int | None = None
) -> dict[str, str]:
    """Only a daemon that has read its config again is asked, so an unchanged pool costs nothing."""
    observations, now = site.store.observations, site.now()
    whole = cache(lambda knobs: json.loads(knobs).keys() >= set(names))  # an older release may have read fewer

    def current() -> dict[str, str]:
        stored = observations.current_policies(daemons)
        return {key: knobs for key, (stamp, knobs) in stored.items() if stamp >= daemons[key][1] and whole(knobs)}

    known = current()
    changed = [key for key in daemons if key not in known and daemons[key][1] and site.policy_retries.get(key, 0) < now]
    if not changed:
        return known
    answers = ask_each(lambda key: site.pool.knobs(daemons[key][0], names), changed[:most])
    with site.store.transaction():
        for key, knobs in answers.items():
            if isinstance(knobs, Knobs):
                observations.add_policy(key, daemons[key][1], {name: knobs[name] for name in names})
            else:  # a node behind a firewall is not asked again at every poll
                site.policy_retries[key] = now + 30 * site.settings.poll_interval
    return current()
