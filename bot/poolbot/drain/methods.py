"""Which way of closing a node is shown to kill none of the jobs on it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from poolbot.ads.drain_reason import defrag_reason
from poolbot.ads.node import Daemon, Node, RunningJob, retires_for_ever
from poolbot.condor_config.knobs import PERSISTENT_CONFIG
from poolbot.drain.arrivals import Arrivals
from poolbot.drain.cordon_safety import cordon_obstacle, defrag_keeps_off
from poolbot.drain.model import SAFE_METHODS, NotLasting
from poolbot.drain.obstacles import Obstacle, describe
from poolbot.drain.safety import READ_FROM_JOBS, Hazard, Retiring, hazard_to
from poolbot.drain.startd_config import read_config
from poolbot.eviction.retirement import MARKED_ATTRIBUTE
from poolbot.nodes.closed import Method
from poolbot.nodes.reader import NodeReader, Reading
from poolbot.reply.errors import DaemonDenied, PoolError

Obstacles = tuple[Obstacle, ...]


@dataclass(frozen=True)
class Choice:
    method: Method | None
    obstacles: dict[Method, Obstacles]  # to each better method


@dataclass(frozen=True)
class Master:
    daemon: Daemon
    subsystem: str  # the startd's name in its DAEMON_LIST


class Chooser:
    """Asks each daemon about its configuration at most once."""

    def __init__(self, reader: NodeReader) -> None:
        self._pool, self._switch, self._listed = reader.startds.pool, reader.startds.switch, reader.listed
        reader.also_from_jobs.update(READ_FROM_JOBS)
        self._arrivals = Arrivals(self._pool, reader.listed)
        self._defrag_keeps_off = cache(self._ask_defrag)
        self._masters = cache(self._find_master)
        self.config = cache(lambda startd: read_config(self._pool, startd, self._switch))

    def choose(self, reading: Reading, allowed: Sequence[Method] = SAFE_METHODS) -> Choice:
        obstacles: dict[Method, Obstacles] = {}
        for method in allowed:
            if not (found := self.obstacles(reading, method)):
                return Choice(method, obstacles)
            obstacles[method] = found
        return Choice(None, obstacles)

    def obstacles(self, reading: Reading, method: Method) -> Obstacles:
        checks = {"cordon": self._cordon, "empty": self._empty, "marked": self._marked, "peaceful": self._peaceful}
        return checks[method](reading)

    def held_by_others(self, reading: Reading) -> Obstacle | None:
        """Someone else's drain, stop or restart that cannot be taken over."""
        node = reading.node
        if node.drained_by_hand:
            if node.jobs:
                return Obstacle("others-drain-evicts", detail=node.drain_reason)
            if self._cordon(reading):
                return Obstacle("others-drain", detail=node.drain_reason)
        if not node.shutting_down:
            return None
        if exposed := [job for job in node.jobs if not retires_for_ever(job.slot)]:
            return Obstacle("others-stop-evicts", _ids(exposed))
        if against_cordon := self._cordon(reading):
            return Obstacle("others-stop", because=against_cordon)
        if not_lasting := self.not_lasting(node):
            return Obstacle("others-stop", because=(Obstacle(not_lasting),))
        return None

    def not_lasting(self, node: Node) -> NotLasting | None:
        """Why a restart would undo this node's cordon, if it would."""
        if not self.config(node.startd).knobs.flag(PERSISTENT_CONFIG):
            return "not-persistent"
        return None if self._pool.can_persist else "no-config-val"

    def hazards(self, reading: Reading, method: Retiring) -> dict[Hazard, list[RunningJob]]:
        """The jobs that fail the test for this method, of those whose ads could be read."""
        drained = bool(reading.node.drain or reading.taken_from)
        found: dict[Hazard, list[RunningJob]] = {}
        for job in reading.node.jobs:
            if ad := reading.ad(job):
                slot = self.config(reading.node.startd).applied_to(job.slot)
                if hazard := hazard_to(job, ad, slot, method, drained=drained):
                    found.setdefault(hazard, []).append(job)
        return found

    def master_of(self, node: Node) -> Master:
        master = self._masters(node.startd, node.machine)
        if isinstance(master, Obstacle):
            raise PoolError(f"Its master cannot be told to keep it off: {describe(master)}.")
        return master

    def _cordon(self, reading: Reading) -> Obstacles:
        node, switch = reading.node, self._switch
        if not all(switch in slot for slot in node.slots):
            return (Obstacle("no-switch", switch=switch),)
        config = self.config(node.startd)
        with_policy = Node(node.name, list(map(config.applied_to, node.slots)))
        if obstacle := cordon_obstacle(with_policy, config.knobs, switch):
            return (obstacle,)
        defrags_reason = node.drain_reason if node.drained_by_defrag else reading.taken_from
        if defrags_reason and not self._defrag_keeps_off(defrags_reason):
            return (Obstacle("defrag-ignores-switch", switch=switch),)
        return ()

    def _empty(self, reading: Reading) -> Obstacles:
        if _needs_cordon(reading.node):
            return (Obstacle("needs-cordon"),)
        return (Obstacle("busy", _ids(reading.node.jobs)),) if reading.node.jobs else ()

    def _marked(self, reading: Reading) -> Obstacles:
        if not all(slot.flag(MARKED_ATTRIBUTE) for slot in reading.node.slots):
            return (Obstacle("no-marked-drain"),)
        return self._failing_jobs(reading, "marked")

    def _peaceful(self, reading: Reading) -> Obstacles:
        if failing := self._failing_jobs(reading, "peaceful"):
            return failing
        if isinstance(master := self._masters(reading.node.startd, reading.node.machine), Obstacle):
            return (master,)
        # This command takes no guard, so it is safe only if no job that it would evict can start in the last instant.
        try:
            arriving = self._arrivals.with_own_retirement(reading.node)
        except PoolError as error:
            return (Obstacle("arrivals-unknown", detail=str(error).rstrip(".")),)
        return (Obstacle("arrivals", tuple(arriving)),) if arriving else ()

    def _failing_jobs(self, reading: Reading, method: Retiring) -> Obstacles:
        if _needs_cordon(reading.node):
            return (Obstacle("needs-cordon"),)
        if reading.unread:
            return (Obstacle("unread-jobs", _ids(reading.unread)),)
        return tuple(Obstacle(hazard, _ids(jobs)) for hazard, jobs in self.hazards(reading, method).items())

    def _ask_defrag(self, drain_reason: str) -> bool:
        """Whether the daemon that gives this reason leaves cordoned nodes alone."""
        ads = [ad for ad in self._listed.defrags if defrag_reason(ad.text("Name")) == drain_reason]
        try:
            knobs = [self._pool.knobs(Daemon.of("defrag", ad), ["DEFRAG_REQUIREMENTS"]) for ad in ads]
        except PoolError:
            return False
        return bool(knobs) and all(defrag_keeps_off(each["DEFRAG_REQUIREMENTS"], self._switch) for each in knobs)

    def _find_master(self, startd: Daemon, machine: str) -> Master | Obstacle:
        ad = self._listed.master_of(startd.name, machine)
        if ad is None:
            return Obstacle("master-unknown")
        master = Daemon.of("master", ad)
        subsystem = self._pool.knobs(startd, ["LOCALNAME"])["LOCALNAME"].upper()
        try:
            self._pool.identity(master, "ADMINISTRATOR")
            daemon_list = self._pool.knobs(master, ["DAEMON_LIST"]).items("DAEMON_LIST")
        except DaemonDenied:
            return Obstacle("master-denies")
        except PoolError:
            return Obstacle("master-silent")
        if subsystem not in map(str.upper, daemon_list):
            return Obstacle("not-in-daemon-list", detail=subsystem)
        return Master(master, subsystem)


def _needs_cordon(node: Node) -> bool:
    return node.shutting_down or node.drained_by_hand


def _ids(jobs: Iterable[RunningJob]) -> tuple[str, ...]:
    return tuple(job.id for job in jobs)
