"""Which way of closing a node is shown to kill none of the jobs on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from poolbot.core.closure import Method
from poolbot.core.drain_safety import Hazard, Retiring, hazard_to
from poolbot.core.errors import DaemonDenied, PoolError
from poolbot.core.expr import Ad
from poolbot.core.groups import grouped
from poolbot.core.knobs import PERSISTENT_CONFIG
from poolbot.core.node import Daemon, Node, RunningJob, defrag_reason, retires_for_ever
from poolbot.core.retirement import MARKED_ATTRIBUTE
from poolbot.core.slot_policy import guard_reading
from poolbot.core.stale_claims import is_closed_start, switch_can_crash
from poolbot.core.terms import never_true
from poolbot.core.words import agree, count, listing
from poolbot.ops.closing.arrivals import Arrivals
from poolbot.ops.closing.config import read_config
from poolbot.ops.closing.look import Look, Lookout

SAFE_METHODS: tuple[Method, ...] = ("cordon", "empty", "marked", "peaceful")  # best first
MASTER_DENIES = "poolbot is not in its master's ALLOW_ADMINISTRATOR"
MASTER_SILENT = "its master does not answer"
_HAZARDS: Mapping[Hazard, str] = {
    "own-retirement": "{jobs} would be evicted, for having a retirement time of {their} own",
    "accepted-while-draining": "{jobs} started during an earlier drain, so any later drain would evict {them}",
    "already-retiring": "the node's policy has already given notice to {jobs}, which this would undo",
    "vacate-time": "{jobs} could be evicted early, to allow for {their} vacate time",
    "policy-sees-drain": "its PREEMPT or SUSPEND policy would act differently on {jobs} once the node is draining",
    "retirement-ends": "its MaxJobRetirementTime overrides the drop-in or the stop, and could evict {jobs}",
    "guard-stops": "its PREEMPT would no longer evict {jobs} as it does on an open node",
}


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


class Chooser:
    """Asks each daemon about its configuration at most once."""

    def __init__(self, lookout: Lookout) -> None:
        self._pool, self._roster = lookout.site.pool, lookout.roster
        self._switch = lookout.site.settings.drain.switch
        self._arrivals = Arrivals(lookout.site.pool, lookout.roster)
        self._defrag_keeps_off = cache(self._ask_defrag)
        self.config = cache(lambda startd: read_config(self._pool, startd, self._switch))
        self.master_and_subsystem = cache(self._find_master)

    def choose(self, look: Look, allowed: Sequence[Method] = SAFE_METHODS) -> Choice:
        obstacles = {}
        for method in allowed:
            if obstacle := self.obstacle(look, method):
                obstacles[method] = obstacle
            else:
                return Choice(method, obstacles)
        return Choice(None, obstacles)

    def obstacle(self, look: Look, method: Method) -> str:
        checks: dict[Method, Callable[[Look], None]] = {
            "cordon": self._cordon,
            "empty": self._empty,
            "marked": self._marked,
            "peaceful": self._peaceful,
        }
        try:
            checks[method](look)
        except Obstacle as obstacle:
            return str(obstacle)
        return ""

    def held_by_others(self, look: Look) -> str:
        """Why someone else's drain, stop or restart cannot be taken over, if there is one and it cannot."""
        node = look.node
        if node.drain and not node.drained_by_defrag:
            if node.jobs:
                return f"Someone else's drain may evict its jobs ({node.drain_reason}). Undrain it first."
            if self.obstacle(look, "cordon"):
                return (
                    f"Someone else's drain holds it ({node.drain_reason}), and could end at any time. Undrain it first."
                )
        if not node.shutting_down:
            return ""
        if exposed := [job.id for job in node.jobs if not retires_for_ever(job.slot)]:
            return f"Someone else is stopping or restarting its startd, which may evict {listing(exposed)}."
        if why_not := self.obstacle(look, "cordon") or self.why_not_lasting(node):
            return f"Someone else is stopping or restarting its startd, and it would come back open: {why_not}."
        return ""

    def why_not_lasting(self, node: Node) -> str:
        """Why a restart would undo this node's cordon, if it would."""
        if not self.config(node.startd).knobs.flag(PERSISTENT_CONFIG):
            return "its startd lacks the lines of cordon.conf that enable persistent config"
        return "" if self._pool.can_persist else "condor_config_val is not installed on poolbot's host"

    def hazards(self, look: Look, method: Retiring) -> list[tuple[RunningJob, Hazard]]:
        """The jobs that fail the test for this method, of those whose ads could be read."""
        drained = bool(look.node.drain or look.taken_from)
        found = []
        for job in look.node.jobs:
            if ad := look.ad(job):
                slot = self.config(look.node.startd).applied_to(job.slot)
                if hazard := hazard_to(job, ad, slot, method, drained=drained):
                    found.append((job, hazard))
        return found

    def _cordon(self, look: Look) -> None:
        switch = self._switch
        if not all(switch in slot for slot in look.node.slots):
            raise Obstacle(f"it has no {switch} switch")
        config = self.config(look.node.startd)
        node = Node(look.node.name, list(map(config.applied_to, look.node.slots)))
        # A START that is false for a reason of its own would seem to obey.
        reads_it = all(switch.lower() in slot.behind(["Start"]) for slot in node.slots)
        if not reads_it or not start_obeys(node, switch):
            raise Obstacle(f"its START does not obey {switch}")
        if switch_can_crash(node, switch):
            raise Obstacle(
                f"its HTCondor can crash, and lose its jobs, once {switch} makes START false on static slots. "
                "Write the switch into START only as cordon.conf does, or upgrade HTCondor"
            )
        if not config.knobs.settable(switch):
            raise Obstacle(f"its {switch} cannot be set remotely")
        for slot in node.slots:
            if guard := guard_reading(slot, [switch], or_retirement=True):
                raise Obstacle(f"its {guard} depends on {switch}, so the cordon itself could evict jobs")
        defrags_reason = look.node.drain_reason if look.node.drained_by_defrag else look.taken_from
        if defrags_reason and not self._defrag_keeps_off(defrags_reason):
            raise Obstacle(f"defrag is draining it, and its DEFRAG_REQUIREMENTS is not shown to obey {switch}")

    def _ask_defrag(self, drain_reason: str) -> bool:
        """Whether the daemon that gives this reason leaves cordoned nodes alone."""
        ads = [ad for ad in self._roster.defrags if defrag_reason(ad.text("Name")) == drain_reason]
        try:
            knobs = [self._pool.knobs(Daemon.of("defrag", ad), ["DEFRAG_REQUIREMENTS"]) for ad in ads]
        except PoolError:
            return False
        off = Ad({}).updated({self._switch: False})
        return bool(knobs) and all(never_true(each["DEFRAG_REQUIREMENTS"] or "true", off, off) for each in knobs)

    def _empty(self, look: Look) -> None:
        _require_no_other_hold(look.node)
        if look.node.jobs:
            raise Obstacle(f"it runs {count(len(look.node.jobs), 'job')}")

    def _marked(self, look: Look) -> None:
        if not all(slot.flag(MARKED_ATTRIBUTE) for slot in look.node.slots):
            raise Obstacle("it lacks the marked-drain drop-in")
        self._require_every_job_to_pass(look, "marked")

    def _peaceful(self, look: Look) -> None:
        self._require_every_job_to_pass(look, "peaceful")
        self.master_and_subsystem(look.node.startd, look.node.machine)
        # This command takes no guard, so it is safe only if no job that it would evict can start in the last instant.
        try:
            arriving = self._arrivals.with_own_retirement(look.node)
        except PoolError as error:
            raise Obstacle(f"it is unknown which jobs could start there meanwhile: {str(error).rstrip('.')}") from None
        if arriving:
            raise Obstacle(f"{listing(arriving)} could start there during the stop, and would then be evicted")

    def _require_every_job_to_pass(self, look: Look, method: Retiring) -> None:
        _require_no_other_hold(look.node)
        if unread := [job.id for job in look.unread]:
            raise Obstacle(f"the {agree(len(unread), 'ad', 'ads')} of {listing(unread)} could not be read")
        by_hazard = grouped(self.hazards(look, method), lambda pair: pair[1])
        sentences = [_describe(hazard, [job.id for job, _ in pairs]) for hazard, pairs in by_hazard.items()]
        if sentences:
            raise Obstacle("; ".join(sentences))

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


def _require_no_other_hold(node: Node) -> None:
    if node.shutting_down or (node.drain and not node.drained_by_defrag):
        raise Obstacle("only a cordon can take over someone else's drain or stop")


def _describe(hazard: Hazard, jobs: list[str]) -> str:
    jobs = list(dict.fromkeys(jobs))
    pronouns = {"their": agree(len(jobs), "its", "their"), "them": agree(len(jobs), "it", "them")}
    return _HAZARDS[hazard].format(jobs=listing(jobs), **pronouns)
