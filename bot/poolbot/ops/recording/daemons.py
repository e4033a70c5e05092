"""Noting drains while they last, and each daemon's policy when it changes."""

from collections.abc import Iterable, Mapping, Sequence

from poolbot.condor.pool import ask_each
from poolbot.core.expr import Ad
from poolbot.core.history.evidence import DrainRecord
from poolbot.core.names import node_of
from poolbot.core.node import Daemon, Node
from poolbot.core.policy.model import KNOBS_OF
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site

NEGOTIATOR = "negotiator"
_POLICIES_PER_POLL = 200
_DEFRAG_LIST_LENGTH = 10
_AD_LIFETIME = 900  # for how long the collector lists a daemon that has gone


def config_stamp(ad: Ad) -> int:
    return max(ad.integer("DaemonStartTime"), ad.integer("DaemonLastReconfigTime"))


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
        reason = f"Defrag {ad.text('Name')}"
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
    _note_policies(site, {NEGOTIATOR: (negotiator, config_stamp(ads[0]))}, KNOBS_OF["NEGOTIATOR"])
    return negotiator


def note_startds(site: Site, nodes: Iterable[Node], *, everyone: bool = False) -> dict[str, str]:
    """Only a daemon that has read its config again is asked, so an unchanged pool costs nothing.

    With `everyone`, none is left for a later poll, and the result is each node's knobs as JSON.
    """
    daemons = {node.name: (node.startd, config_stamp(node.slots[0])) for node in nodes}
    _note_policies(site, daemons, KNOBS_OF["STARTD"], None if everyone else _POLICIES_PER_POLL)
    current = site.store.observations.current_policies() if everyone else {}
    return {
        name: current[name][1] for name, (_, stamp) in daemons.items() if name in current and current[name][0] >= stamp
    }


def _note_policies(
    site: Site, daemons: Mapping[str, tuple[Daemon, int]], names: Sequence[str], most: int | None = None
) -> None:
    observations, now = site.store.observations, site.now()
    known, silent = observations.policy_stamps(), site.policy_retries
    changed = [key for key, (_, stamp) in daemons.items() if stamp > known.get(key, 0) and silent.get(key, 0) < now]
    answers = ask_each(lambda key: site.pool.knobs(daemons[key][0], names), changed[:most])
    with site.store.transaction():
        for key, knobs in answers.items():
            if isinstance(knobs, Exception):  # a node behind a firewall is not asked again at every poll
                silent[key] = now + 30 * site.settings.poll_interval
            else:
                observations.add_policy(key, daemons[key][1], knobs.values)
