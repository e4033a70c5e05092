"""The defrag daemons, as daemons whose knobs poolbot overrides."""

from collections.abc import Sequence

from poolbot.ads.drain_reason import defrag_reason
from poolbot.ads.names import spellings
from poolbot.ads.node import Daemon
from poolbot.condor_config.knobs import PERSISTENT_CONFIG, RUNTIME_CONFIG, SETTABLE_LIST, Knobs
from poolbot.defrag.cycle import Tuning
from poolbot.defrag.defrags import Defrags
from poolbot.defrag.escalation import escalations, ways_to_evict_more
from poolbot.defrag.knobs import KNOBS
from poolbot.defrag.settable import DEFRAGS_LIST
from poolbot.defrag.wanted import applied, lasting
from poolbot.nodes.collector import CollectorView
from poolbot.overrides.daemon import Overridden
from poolbot.overrides.keeper import keep_all
from poolbot.overrides.wanted import Wanted
from poolbot.reply import Step
from poolbot.reply.errors import BadUsage, NotFound
from poolbot.reply.words import clip, listing


class Defrag(Overridden[Defrags]):
    title, verb, off = "Defrag", "defrag", "0"
    restored_first = (DEFRAGS_LIST,)  # since the others may be settable only through it

    @property
    def defrags(self) -> Defrags:
        return self.store

    @property
    def drain_reason(self) -> str:
        return defrag_reason(self.name)

    def read(self, matching: str = "") -> Knobs:
        names = (*KNOBS, SETTABLE_LIST, RUNTIME_CONFIG, PERSISTENT_CONFIG, "PID")
        knobs = self.defrags.pool.knobs(self.daemon, names, matching)
        return Knobs(knobs.values | {DEFRAGS_LIST: knobs[SETTABLE_LIST]})

    def listed_now(self) -> Defrag:
        return find_daemon(self.defrags, self.name)

    def applied(self, wanted: Wanted, live: Knobs, present: Wanted) -> Knobs:
        return applied(wanted, live, present)

    def lasting(self, wanted: Wanted, live: Knobs) -> dict[str, str]:
        return lasting(wanted, live)

    def does_more(self, old: Knobs, new: Knobs) -> bool:
        return bool(escalations(Tuning(old), Tuning(new)))

    def may_evict_more(self, old: Knobs, new: Knobs) -> bool:
        return bool(ways_to_evict_more(Tuning(old), Tuning(new)))

    def meanwhile(self, live: Knobs) -> str:
        if idle := Tuning(live).off:
            return f"It drained nothing meanwhile, because {idle}."
        return "The daemon ran at least one cycle without them, and may have started drains."

    def steps(self, *, pause_restored: bool) -> list[Step]:
        show = Step("See what it is doing:", ("defrag", "--daemon", self.name), "Show defrag")
        cancel = ("defrag", "pause", "--cancel-drains", "--daemon", self.name)
        return [show, Step("To cancel those drains:", cancel, "Cancel its drains")] if pause_restored else [show]


def keep_overrides(defrags: Defrags) -> None:
    keep_all(defrags, lambda listed: all_daemons(defrags, listed))


def all_daemons(defrags: Defrags, listed: CollectorView | None = None) -> list[Defrag]:
    ads = (listed or defrags.collector.view()).defrags
    found = [Defrag(defrags, Daemon.of("defrag", ad), ad.integer("DaemonStartTime")) for ad in ads]
    return sorted(found, key=lambda defrag: defrag.name)


def find_daemon(defrags: Defrags, name: str | None, among: Sequence[Defrag] = ()) -> Defrag:
    daemons = among or all_daemons(defrags)
    if not daemons:
        raise NotFound(
            "The collector lists no defrag daemon, so nothing defragments this pool.",
            "To run one, add DEFRAG to DAEMON_LIST on the central manager. Give the nodes a retirement time first.",
        )
    chosen = [each for each in daemons if not name or name.lower() in spellings(each.name)]
    names = listing((each.name for each in chosen or daemons), joint="or")
    if not chosen:
        raise NotFound(f"There is no defrag daemon {clip(name or '', 60)}.", f"Use --daemon {names}.")
    if len(chosen) > 1:
        raise BadUsage("The pool has several defrag daemons.", f"Add --daemon {names}.")
    return chosen[0]
