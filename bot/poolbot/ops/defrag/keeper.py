"""Keeping overrides as they were confirmed: ending them on time, and putting them back after a restart."""

from collections.abc import Sequence
from dataclasses import replace

from poolbot.core.defrag.settable import DEFRAGS_LIST
from poolbot.core.defrag.wanted import Override, Wanted
from poolbot.core.errors import PoolbotError, PoolError
from poolbot.core.knobs import Knobs
from poolbot.core.people import SERVICE
from poolbot.core.reply import Reply, Step, Tone
from poolbot.core.words import clip, listing
from poolbot.ops import engine
from poolbot.ops.defrag.daemon import Defrag, all_daemons
from poolbot.ops.site import Site


def keep_overrides(site: Site) -> None:
    kept = {wanted.daemon for wanted in site.store.defrag.all()}
    for defrag in all_daemons(site) if kept else ():
        with site.store.locks.hold(defrag.name) as ours:
            if ours and defrag.name in kept and not engine.interrupted(site, [defrag.name]):
                try:
                    _keep(defrag)
                except PoolError:
                    continue  # tried again at the next poll


def _keep(defrag: Defrag) -> None:
    defrag.settle()
    live, wanted = defrag.read(), defrag.wanted
    differing = [each for each in wanted.overrides if live[each.knob] != wanted.values[each.knob]]
    if differing and defrag.restarted(wanted, live):
        _put_back(defrag, wanted, live)
        return
    if differing:
        text = f"Someone else changed {_values(differing, live)} in defrag. poolbot leaves their value, and lets go."
        _conclude(
            defrag,
            wanted.keeping([each for each in wanted.overrides if each not in differing]),
            live,
            "lost",
            differing,
            text,
            "warning",
        )
        return
    remaining = wanted.at(defrag.site.now())
    if ended := [each for each in wanted.overrides if each not in remaining.overrides]:
        sent = remaining.differences(wanted)
        after = defrag.change(sent, live) if sent else live
        text = f"Defrag's {'pause' if ended[0].pause else 'override'} has ended on time. It now has {_values(ended, after)}."
        _conclude(defrag, remaining, after, "expired", ended, text, "plain")
    elif defrag.restarted(wanted, live):  # its files have our values now, so only a later change would show
        defrag.keep(replace(wanted, process=defrag.process(live)))


def _put_back(defrag: Defrag, wanted: Wanted, live: Knobs) -> None:
    # A fresh daemon shows the files' values, which is the only time that they can be read.
    again = wanted.keeping(
        [replace(each, underneath=live[each.knob]) for each in wanted.at(defrag.site.now()).overrides]
    )
    values: dict[str, str | None] = dict(again.values)
    try:
        if DEFRAGS_LIST in values:  # first, since the others may be settable only through it
            live = defrag.change({DEFRAGS_LIST: values.pop(DEFRAGS_LIST)}, live)
        live = defrag.change(values, live) if values else live
    except PoolError:
        raise
    except PoolbotError as error:
        text = f"Defrag restarted, and poolbot could not put back {_values(wanted.overrides, live)}. {error}"
        _conclude(defrag, Wanted(wanted.daemon), live, "lost", wanted.overrides, text, "bad")
        return
    restored = _values(again.overrides, live) or "none: they had run out"
    text = (
        f"Defrag restarted and forgot its overrides. poolbot has put back {restored}. "
        "The daemon ran one cycle before that, and may have started drains."
    )
    _conclude(defrag, again, live, "restored", wanted.overrides, text, "warning")


def _values(overrides: Sequence[Override], knobs: Knobs) -> str:
    return listing(f"{knob} = {clip(knobs[knob], 100)}" for knob in dict.fromkeys(each.knob for each in overrides))


def _conclude(
    defrag: Defrag, wanted: Wanted, live: Knobs, action: str, about: Sequence[Override], text: str, tone: Tone
) -> None:
    site, first = defrag.site, about[0]
    steps = [Step("See what it is doing:", ("defrag", "--daemon", defrag.name), "Show defrag")]
    if action == "restored" and wanted.pause:
        steps.append(
            Step(
                "To cancel those drains:",
                ("defrag", "pause", "--cancel-drains", "--daemon", defrag.name),
                "Cancel its drains",
            )
        )
    with site.store.transaction():
        defrag.keep(replace(wanted, process=defrag.process(live)))
        site.audit(SERVICE, f"override {action}", text, operation=first.operation, target=defrag.name)
        site.tell(first.owner, first.operation, Reply(text, steps=steps, tone=tone))
