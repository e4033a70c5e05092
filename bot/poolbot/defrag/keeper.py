"""Keeping overrides as they were confirmed: ending them on time, and putting them back after a restart."""

from collections.abc import Sequence
from dataclasses import replace

from poolbot.access.people import SERVICE
from poolbot.condor_config.knobs import Knobs
from poolbot.defrag.cycle import Tuning
from poolbot.defrag.daemon import Defrag, all_daemons, find_daemon
from poolbot.defrag.defrags import Defrags
from poolbot.defrag.escalation import escalations, ways_to_evict_more
from poolbot.defrag.settable import DEFRAGS_LIST
from poolbot.defrag.wanted import UNSURE, Override, Wanted
from poolbot.reply import Reply, Step, Tone
from poolbot.reply.errors import PoolbotError, PoolError, Refused, StorageError
from poolbot.reply.words import clip, listing

_AD_SECONDS = 2  # for a new daemon's ad to reach the collector


def keep_overrides(defrags: Defrags) -> None:
    kept = {wanted.daemon for wanted in defrags.wanted.all()}
    kept |= {record.daemon for record in defrags.persisted.all() if record.values}
    if not kept or kept == {
        each.name for each in all_daemons(defrags, defrags.collector.last_polled()) if _as_wanted(each)
    }:
        return  # and the collector, which is slow to list defrag daemons, is left alone
    for defrag in all_daemons(defrags):
        with defrags.database.locks.hold(defrag.name) as ours:
            if ours and defrag.name in kept and not defrags.operations.interrupted([defrag.name]):
                try:
                    _keep(defrag)
                except StorageError:
                    raise
                except PoolbotError as error:
                    _report_stuck(defrag, error)  # and it is tried again at the next poll


def _as_wanted(defrag: Defrag) -> bool:
    wanted = defrag.wanted
    if not wanted.overrides or wanted.unsettled or wanted.at(defrag.defrags.clock.now()) != wanted:
        return False
    try:
        live = defrag.read()
    except PoolError:
        return False
    in_force = all(live[knob] == value for knob, value in wanted.values.items())
    return in_force and not defrag.restarted(wanted, live) and defrag.persisted_as_wanted(live)


def _report_stuck(defrag: Defrag, error: PoolbotError) -> None:
    """Once. A daemon that is merely silent is worth a message only when an override should have ended."""
    defrags, wanted = defrag.defrags, defrag.wanted
    overdue = [each for each in wanted.overrides if each not in wanted.at(defrags.clock.now()).overrides]
    about = overdue or (wanted.overrides if error.kind != "unreachable" else ())
    if about and not wanted.stuck:
        knobs = listing(dict.fromkeys(each.knob for each in about))
        text = f"poolbot cannot {'end' if overdue else 'restore'} its override of {knobs}, and keeps trying. {error}"
        _announce(defrag, replace(wanted, stuck=True), "stuck", about, text, "bad")


def _keep(defrag: Defrag) -> None:
    defrag.settle()
    live, wanted = defrag.read(), defrag.wanted
    differing = [each for each in wanted.overrides if live[each.knob] != wanted.values[each.knob]]
    if differing and defrag.restarted(wanted, live):
        _put_back(defrag, wanted, live)
    elif differing:
        _let_go(defrag, wanted, live, differing)
    elif wanted.at(defrag.defrags.clock.now()) != wanted:
        _expire(defrag, wanted, live)
    elif defrag.restarted(wanted, live):  # it came back with our values, from its persistent config or its files
        defrag.keep(replace(wanted, process=defrag.process(live)))
    if not defrag.persisted_as_wanted(live):
        defrag.persist(live)


def _let_go(defrag: Defrag, wanted: Wanted, live: Knobs, theirs: Sequence[Override]) -> None:
    defrag.defrags.clock.sleep(_AD_SECONDS)
    if find_daemon(defrag.defrags, defrag.name).started != defrag.started:
        return  # a restart under the same pid, which the next poll handles
    text = f"Someone else changed {_values(theirs, live)} in defrag. poolbot leaves their value, and lets go."
    ours = wanted.keeping([each for each in wanted.overrides if each not in theirs])
    _conclude(defrag, ours, live, "lost", theirs, text, "warning")


class _Unforeseen(Refused):
    def __init__(self, files: Knobs) -> None:
        super().__init__("The config files have a value that no plan showed.")
        self.files = files


def _expire(defrag: Defrag, wanted: Wanted, live: Knobs) -> None:
    remaining = wanted.at(defrag.defrags.clock.now())
    ended = [each for each in wanted.overrides if each not in remaining.overrides]
    what, sent = "pause" if any(each.pause for each in ended) else "override", remaining.differences(wanted)

    def commit(after: Knobs) -> None:
        if all(
            ways_to_evict_more(Tuning(known), Tuning(after)) for known in (live, remaining.applied_to(live, wanted))
        ):
            raise _Unforeseen(after)
        text = f"Defrag's {what} has ended {'late' if wanted.stuck else 'on time'}. It now has {_values(ended, after)}."
        _conclude(defrag, remaining, after, "expired", ended, text, "plain")

    try:
        defrag.change(sent, live, commit)
    except _Unforeseen as found:
        text = (
            f"Defrag's {what} stays, because ending it gives {_values(ended, found.files)}, which drains more than its "
            f"plan showed. To preview that and end it, use defrag {'resume' if what == 'pause' else 'reset'}."
        )
        staying = wanted.keeping([replace(each, until=None) if each in ended else each for each in wanted.overrides])
        files = {knob: found.files[knob] for knob, value in sent.items() if value is None}
        _conclude(defrag, staying.over(files), live, "extended", ended, text, "warning")


def _put_back(defrag: Defrag, wanted: Wanted, live: Knobs) -> None:
    # A fresh daemon shows the files' values, which is the only time that they can be read. But not under one of ours.
    files = {knob: live[knob] for knob, value in wanted.values.items() if live[knob] != value}
    for knob, held in defrag.persistent.record.values.items():
        if held == live[knob]:
            files.pop(knob, None)
        elif held != UNSURE:
            defrag.persistent.note(knob, None)  # it was deleted or replaced on the host
    # One that has run out, yet came through the restart, has still to be ended.
    current = wanted.at(defrag.defrags.clock.now()).overrides
    due = [each for each in wanted.overrides if each in current or each.knob not in files]
    forgotten = [each for each in wanted.overrides if live[each.knob] != wanted.values[each.knob]]
    idle = Tuning(live).off
    # Whoever lowered a knob in the meantime is not overruled.
    lowered = [
        each
        for each in due
        if files.get(each.knob, each.underneath) != each.underneath
        and escalations(Tuning(live), Tuning(Knobs(live.values | {each.knob: each.value})))
    ]
    notes = [f"It leaves {_values(lowered, live)}, which someone has lowered."] if lowered else []
    again = wanted.keeping([each for each in due if each not in lowered]).over(files)
    try:
        # The list first, since the others may be settable only through it. Then the pause, which must not fail with them.
        for group in ([DEFRAGS_LIST], [each.knob for each in again.overrides if each.pause], list(again.values)):
            sent = {knob: value for knob, value in again.values.items() if knob in group and live[knob] != value}
            live = defrag.change(sent, live)
    except Refused as error:
        lost = [each for each in again.overrides if live[each.knob] != again.values[each.knob]]
        again = again.keeping([each for each in again.overrides if each not in lost])
        notes.append(f"It could not put back {listing(dict.fromkeys(each.knob for each in lost))}. {error}")
    restored = [each for each in again.overrides if any(each.knob == other.knob for other in forgotten)]
    meanwhile = (
        f"It drained nothing meanwhile, because {idle}."
        if idle
        else "The daemon ran at least one cycle without them, and may have started drains."
    )
    text = (
        f"Defrag restarted and forgot its runtime values. poolbot has put back {_values(restored, live) or 'none'}. "
        f"{meanwhile}"
    )
    action = "restored" if restored else "lost"
    _conclude(defrag, again, live, action, forgotten, " ".join([text, *notes]), "bad" if notes else "warning")


def _values(overrides: Sequence[Override], knobs: Knobs) -> str:
    return listing(f"{knob} = {clip(knobs[knob], 100)}" for knob in dict.fromkeys(each.knob for each in overrides))


def _conclude(
    defrag: Defrag, wanted: Wanted, live: Knobs, action: str, about: Sequence[Override], text: str, tone: Tone
) -> None:
    _announce(defrag, replace(wanted, process=defrag.process(live), stuck=False), action, about, text, tone)


def _announce(defrag: Defrag, wanted: Wanted, action: str, about: Sequence[Override], text: str, tone: Tone) -> None:
    defrags, first = defrag.defrags, about[0]
    steps = [Step("See what it is doing:", ("defrag", "--daemon", defrag.name), "Show defrag")]
    if action == "restored" and wanted.pause and any(each.pause for each in about):
        steps.append(
            Step(
                "To cancel those drains:",
                ("defrag", "pause", "--cancel-drains", "--daemon", defrag.name),
                "Cancel its drains",
            )
        )
    with defrags.database.transaction():
        defrag.keep(wanted)
        defrags.operations.audit.add(SERVICE, f"override {action}", text, operation=first.operation, target=defrag.name)
        defrags.operations.tell(first.owner, first.operation, Reply(text, steps=steps, tone=tone))
