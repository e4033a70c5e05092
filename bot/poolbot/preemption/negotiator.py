"""The negotiators, as daemons whose preemption poolbot pauses."""

from poolbot.ads.node import Daemon
from poolbot.condor_config.knobs import PERSISTENT_CONFIG, RUNTIME_CONFIG, SETTABLE_LIST, Knobs
from poolbot.jobs.situation import CONSIDER, POLICY, PSLOT
from poolbot.overrides.daemon import Overridden
from poolbot.overrides.keeper import keep_all
from poolbot.overrides.store import Store
from poolbot.overrides.wanted import Wanted
from poolbot.preemption.exposure import can_allow
from poolbot.reply import Step
from poolbot.reply.errors import PoolError


class Negotiator(Overridden[Store]):
    title, verb, off = "The negotiator", "preemption", "False"

    def read(self, matching: str = "") -> Knobs:
        names = (CONSIDER, POLICY, PSLOT, SETTABLE_LIST, RUNTIME_CONFIG, PERSISTENT_CONFIG, "PID")
        return self.store.pool.knobs(self.daemon, names, matching)

    def listed_now(self) -> Negotiator:
        return find_negotiator(self.store, self.name)

    def lasting(self, wanted: Wanted, live: Knobs) -> dict[str, str]:
        return wanted.values

    def does_more(self, old: Knobs, new: Knobs) -> bool:
        return new.flag(CONSIDER) and not old.flag(CONSIDER)

    def may_expire(self, wanted: Wanted, live: Knobs) -> bool:
        return not wanted.pause or wanted.pause.beside == live[POLICY] or not can_allow(live[POLICY])

    def meanwhile(self, live: Knobs) -> str:
        return "It may have preempted jobs meanwhile." if live.flag(CONSIDER) else "It preempted nothing meanwhile."

    def steps(self, *, pause_restored: bool) -> list[Step]:
        return [Step("See what can preempt now:", ("preemption",), "Show preemption")]


def _listed(store: Store) -> list[Negotiator]:
    ads = store.pool.ads("Negotiator", ("Name", "MyAddress", "DaemonStartTime"))
    found = [Negotiator(store, Daemon.of("negotiator", ad), ad.integer("DaemonStartTime")) for ad in ads]
    return sorted(found, key=lambda negotiator: negotiator.name)


def negotiators(store: Store) -> list[Negotiator]:
    if found := _listed(store):
        return found
    raise PoolError("The collector lists no negotiator, so what it would preempt is unknown.", "Check that it runs.")


def find_negotiator(store: Store, name: str) -> Negotiator:
    if found := next((each for each in negotiators(store) if each.name == name), None):
        return found
    raise PoolError(f"The collector no longer lists negotiator {name}.")


def keep_pauses(store: Store) -> None:
    keep_all(store, lambda _: _listed(store))
