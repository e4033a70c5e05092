"""Which way of closing a node kills none of the jobs on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

from poolbot.core.closure import Method
from poolbot.core.errors import DaemonDenied, PoolError
from poolbot.core.expr import Ad, needs
from poolbot.core.knobs import RUNTIME_CONFIG, SETTABLE_LIST
from poolbot.core.node import Daemon, Node, RunningJob
from poolbot.core.retirement import MARKED_ATTRIBUTE, lowers_own_retirement, spared_by_mark
from poolbot.core.stale_claims import is_closed_start, switch_can_crash
from poolbot.core.terms import never_true
from poolbot.core.words import agree, count, listing
from poolbot.ops.closing.look import Look, Lookout

SAFE_METHODS: tuple[Method, ...] = ("empty", "marked", "cordon", "peaceful")  # best first
MASTER_DENIES = "poolbot is not in its master's ALLOW_ADMINISTRATOR"
MASTER_SILENT = "its master does not answer"


class Obstacle(Exception):
    """Why a method cannot be used on a node."""


@dataclass(frozen=True)
class Choice:
    method: Method | None
    obstacles: dict[Method, str] = field(default_factory=dict)


def start_obeys(node: Node, switch: str) -> bool:
    """Also true of a switch that is off and stands in START as a macro."""
    off = Ad({}).updated({switch: False})

    def obeys(slot: Ad) -> bool:
        replaced_by_drain = slot.source("Start") == "false" or is_closed_start(slot.source("Start"))
        return switch in slot and never_true("Start", slot, off) and not replaced_by_drain

    return all(map(obeys, node.slots))


def self_limited(look: Look) -> list[RunningJob]:
    return [job for job in look.node.jobs if (ad := look.ad(job)) and lowers_own_retirement(job, ad)]


class Chooser:
    """Asks each daemon about its configuration at most once."""

    def __init__(self, lookout: Lookout) -> None:
        self._pool, self._roster = lookout.site.pool, lookout.roster
        self._switch = lookout.site.settings.drain.switch
        self._cordon_config = cache(self._check_cordon_config)
        self.master_and_subsystem = cache(self._find_master)

    def choose(self, look: Look, wanted: Method | None = None) -> Choice:
        obstacles = {}
        for method in [wanted] if wanted else SAFE_METHODS:
            if obstacle := self.obstacle(look, method):
                obstacles[method] = obstacle
            else:
                return Choice(method, obstacles)
        return Choice(None, obstacles)

    def obstacle(self, look: Look, method: Method) -> str:
        checks: dict[Method, Callable[[Look], None]] = {
            "empty": self._empty,
            "marked": self._marked,
            "cordon": self._cordon,
            "peaceful": self._peaceful,
        }
        try:
            checks[method](look)
        except Obstacle as obstacle:
            return str(obstacle)
        return ""

    def _empty(self, look: Look) -> None:
        if look.node.jobs:
            raise Obstacle(f"it runs {count(len(look.node.jobs), 'job')}")

    def _marked(self, look: Look) -> None:
        if not all(slot.flag(MARKED_ATTRIBUTE) for slot in look.node.slots):
            raise Obstacle("it lacks the marked-drain drop-in")
        _require_ordinary_jobs(look)
        if exposed := [job.id for job in look.node.jobs if not spared_by_mark(job, look.ad(job) or Ad({}))]:
            raise Obstacle(f"its MaxJobRetirementTime overrides the drop-in and would not spare {listing(exposed)}")

    def _cordon(self, look: Look) -> None:
        if not all(self._switch in slot for slot in look.node.slots):
            raise Obstacle(f"it has no {self._switch} switch")
        if look.node.drained_by_defrag or look.taking_over:
            raise Obstacle("defrag is draining it, and a cordon would not stop defrag from draining it again")
        # A START that is false for a reason of its own would seem to obey.
        reads_it = all(self._switch.lower() in slot.behind(["Start"]) for slot in look.node.slots)
        if not reads_it or not start_obeys(look.node, self._switch):
            raise Obstacle(f"its START does not obey {self._switch}")
        if switch_can_crash(look.node, self._switch):
            raise Obstacle(
                f"its HTCondor can crash, and lose its jobs, once {self._switch} makes START false on static slots. "
                "Write the switch into START only as cordon.conf does, or upgrade HTCondor"
            )
        self._cordon_config(look.node.startd)

    def _check_cordon_config(self, startd: Daemon) -> None:
        evicting = ("PREEMPT", "WANT_HOLD")
        knobs = self._pool.knobs(startd, (SETTABLE_LIST, RUNTIME_CONFIG, *evicting))
        if not knobs.settable(self._switch):
            raise Obstacle(f"its {self._switch} cannot be set remotely")
        slot = self._pool.node(startd).slots[0]
        for knob in evicting:
            if self._switch.lower() in slot.behind(needs(knobs[knob])):
                raise Obstacle(f"its {knob} depends on {self._switch}, so the cordon itself could evict jobs")

    def _peaceful(self, look: Look) -> None:
        _require_ordinary_jobs(look)
        self.master_and_subsystem(look.node.startd, look.node.machine)

    def _find_master(self, startd: Daemon, machine: str) -> tuple[Daemon, str]:
        ad = self._roster.master_of(startd.name, machine)
        if ad is None:
            raise Obstacle("the collector does not show which master runs it")
        master = Daemon.of("master", ad)
        subsystem = self._pool.knobs(startd, ["LOCALNAME"])["LOCALNAME"].upper()
        try:
            self._pool.identity(master, "ADMINISTRATOR")
            listed = self._pool.knobs(master, ["DAEMON_LIST"]).items("DAEMON_LIST")
        except DaemonDenied:
            raise Obstacle(MASTER_DENIES) from None
        except PoolError:
            raise Obstacle(MASTER_SILENT) from None
        if subsystem not in map(str.upper, listed):
            raise Obstacle(f"its master's DAEMON_LIST has no entry {subsystem}")
        return master, subsystem


def _require_ordinary_jobs(look: Look) -> None:
    if unread := [job.id for job in look.unread]:
        raise Obstacle(f"the {agree(len(unread), 'ad', 'ads')} of {listing(unread)} could not be read")
    if limited := [job.id for job in self_limited(look)]:
        verb = agree(len(limited), "lowers its", "lower their")
        raise Obstacle(f"{listing(limited)} {verb} own retirement time")
