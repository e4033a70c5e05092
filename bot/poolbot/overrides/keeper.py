"""Keeping overrides as they were confirmed: ending them on time, and putting them back after a restart."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from poolbot.access.people import SERVICE
from poolbot.condor_config.knobs import Knobs
from poolbot.nodes.collector import CollectorView
from poolbot.overrides.daemon import Overridden
from poolbot.overrides.store import Store
from poolbot.overrides.wanted import UNSURE, Override, Wanted
from poolbot.reply import Reply, Tone
from poolbot.reply.errors import PoolbotError, PoolError, Refused, StorageError
from poolbot.reply.words import clip, listing

_AD_SECONDS = 2  # for a new daemon's ad to reach the collector


def keep_all(store: Store, find: Callable[[CollectorView], Sequence[Overridden[Any]]]) -> None:
    kept = {wanted.daemon for wanted in store.wanted.all()}
    kept |= {record.daemon for record in store.persisted.all() if record.values}
    if not kept or kept == {each.name for each in find(store.collector.last_polled()) if _as_wanted(each)}:
        return  # and the collector, which is slow to list daemons, is left alone
    for daemon in find(store.collector.view()):
        with store.database.locks.hold(daemon.name) as ours:
            if ours and daemon.name in kept and not store.operations.interrupted([daemon.name]):
                try:
                    _keep(daemon)
                except StorageError:
                    raise
                except PoolbotError as error:
                    _report_stuck(daemon, error)  # and it is tried again at the next poll


def _as_wanted(daemon: Overridden[Any]) -> bool:
    wanted = daemon.wanted
    if not wanted.overrides or wanted.unsettled or wanted.at(daemon.store.clock.now()) != wanted:
        return False
    try:
        live = daemon.read()
    except PoolError:
        return False
    in_force = all(live[knob] == value for knob, value in wanted.values.items())
    return in_force and not daemon.restarted(wanted, live) and daemon.persisted_as_wanted(live)


def _report_stuck(daemon: Overridden[Any], error: PoolbotError) -> None:
    """Once. A daemon that is merely silent is worth a message only when an override should have ended."""
    store, wanted = daemon.store, daemon.wanted
    overdue = [each for each in wanted.overrides if each not in wanted.at(store.clock.now()).overrides]
    about = overdue or (wanted.overrides if error.kind != "unreachable" else ())
    if about and not wanted.stuck:
        knobs = listing(dict.fromkeys(each.knob for each in about))
        text = f"poolbot cannot {'end' if overdue else 'restore'} its override of {knobs}, and keeps trying. {error}"
        _announce(daemon, replace(wanted, stuck=True), "stuck", about, text, "bad")


def _keep(daemon: Overridden[Any]) -> None:
    daemon.settle()
    live, wanted = daemon.read(), daemon.wanted
    differing = [each for each in wanted.overrides if live[each.knob] != wanted.values[each.knob]]
    if differing and daemon.restarted(wanted, live):
        _put_back(daemon, wanted, live)
    elif differing:
        _let_go(daemon, wanted, live, differing)
    elif wanted.at(daemon.store.clock.now()) != wanted:
        _expire(daemon, wanted, live)
    elif daemon.restarted(wanted, live):  # it came back with our values, from its persistent config or its files
        daemon.keep(replace(wanted, process=daemon.process(live)))
    if not daemon.persisted_as_wanted(live):
        daemon.persist(live)


def _let_go(daemon: Overridden[Any], wanted: Wanted, live: Knobs, theirs: Sequence[Override]) -> None:
    daemon.store.clock.sleep(_AD_SECONDS)
    if daemon.listed_now().started != daemon.started:
        return  # a restart under the same pid, which the next poll handles
    text = f"Someone else changed {_values(theirs, live)} in {daemon.title.lower()}. poolbot leaves their value, and lets go."
    ours = wanted.keeping([each for each in wanted.overrides if each not in theirs])
    _conclude(daemon, ours, live, "lost", theirs, text, "warning")


class _Unforeseen(Refused):
    def __init__(self, files: Knobs) -> None:
        super().__init__("The config files have a value that no plan showed.")
        self.files = files


def _expire(daemon: Overridden[Any], wanted: Wanted, live: Knobs) -> None:
    remaining = wanted.at(daemon.store.clock.now())
    ended = [each for each in wanted.overrides if each not in remaining.overrides]
    what, sent = "pause" if any(each.pause for each in ended) else "override", remaining.differences(wanted)

    def commit(after: Knobs) -> None:
        if all(daemon.may_evict_more(known, after) for known in (live, daemon.applied(remaining, live, wanted))):
            raise _Unforeseen(after)
        text = f"{daemon.title}'s {what} has ended {'late' if wanted.stuck else 'on time'}. It now has {_values(ended, after)}."
        _conclude(daemon, remaining, after, "expired", ended, text, "plain")

    try:
        if not daemon.may_expire(wanted, live):
            raise _Unforeseen(remaining.applied_to(live, wanted))
        daemon.change(sent, live, commit)
    except _Unforeseen as found:
        text = (
            f"{daemon.title}'s {what} stays, because ending it gives {_values(ended, found.files)}, "
            f"which could evict more than its plan showed. To preview that and end it, "
            f"use {daemon.verb} {'resume' if what == 'pause' else 'reset'}."
        )
        staying = wanted.keeping([replace(each, until=None) if each in ended else each for each in wanted.overrides])
        files = {knob: found.files[knob] for knob, value in sent.items() if value is None}
        _conclude(daemon, staying.over(files), live, "extended", ended, text, "warning")


def _put_back(daemon: Overridden[Any], wanted: Wanted, live: Knobs) -> None:
    # A fresh daemon shows the files' values, which is the only time that they can be read. But not under one of ours.
    files = {knob: live[knob] for knob, value in wanted.values.items() if live[knob] != value}
    for knob, held in daemon.persistent.record.values.items():
        if held == live[knob]:
            files.pop(knob, None)
        elif held != UNSURE:
            daemon.persistent.note(knob, None)  # it was deleted or replaced on the host
    # One that has run out, yet came through the restart, has still to be ended.
    current = wanted.at(daemon.store.clock.now()).overrides
    due = [each for each in wanted.overrides if each in current or each.knob not in files]
    forgotten = [each for each in wanted.overrides if live[each.knob] != wanted.values[each.knob]]
    meanwhile = daemon.meanwhile(live)
    # Whoever lowered a knob in the meantime is not overruled.
    lowered = [
        each
        for each in due
        if files.get(each.knob, each.underneath) != each.underneath
        and daemon.does_more(live, Knobs(live.values | {each.knob: each.value}))
    ]
    notes = [f"It leaves {_values(lowered, live)}, which someone has lowered."] if lowered else []
    again = wanted.keeping([each for each in due if each not in lowered]).over(files)
    try:
        # The pause comes before the rest, so that it does not fail with them.
        for group in (daemon.restored_first, [each.knob for each in again.overrides if each.pause], list(again.values)):
            sent = {knob: value for knob, value in again.values.items() if knob in group and live[knob] != value}
            live = daemon.change(sent, live)
    except Refused as error:
        lost = [each for each in again.overrides if live[each.knob] != again.values[each.knob]]
        again = again.keeping([each for each in again.overrides if each not in lost])
        notes.append(f"It could not put back {listing(dict.fromkeys(each.knob for each in lost))}. {error}")
    restored = [each for each in again.overrides if any(each.knob == other.knob for other in forgotten)]
    text = (
        f"{daemon.title} restarted and forgot its runtime values. poolbot has put back {_values(restored, live) or 'none'}. "
        f"{meanwhile}"
    )
    action = "restored" if restored else "lost"
    _conclude(daemon, again, live, action, forgotten, " ".join([text, *notes]), "bad" if notes else "warning")


def _values(overrides: Sequence[Override], knobs: Knobs) -> str:
    return listing(f"{knob} = {clip(knobs[knob], 100)}" for knob in dict.fromkeys(each.knob for each in overrides))


def _conclude(
    daemon: Overridden[Any], wanted: Wanted, live: Knobs, action: str, about: Sequence[Override], text: str, tone: Tone
) -> None:
    _announce(daemon, replace(wanted, process=daemon.process(live), stuck=False), action, about, text, tone)


def _announce(
    daemon: Overridden[Any], wanted: Wanted, action: str, about: Sequence[Override], text: str, tone: Tone
) -> None:
    store, first = daemon.store, about[0]
    steps = daemon.steps(
        pause_restored=action == "restored" and bool(wanted.pause) and any(each.pause for each in about)
    )
    with store.database.transaction():
        daemon.keep(wanted)
        store.operations.audit.add(SERVICE, f"override {action}", text, operation=first.operation, target=daemon.name)
        store.operations.tell(first.owner, first.operation, Reply(text, steps=steps, tone=tone))
    store.operations.announce_on([daemon.name])
