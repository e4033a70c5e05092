"""The methods of `Pool`, answered by fake daemons."""

from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile

from poolbot.ads.job_id import id_of
from poolbot.ads.node import Daemon, Node, startd_names
from poolbot.ads.stale_claims import CLOSED_START
from poolbot.classads.expr import canonical
from poolbot.condor.pool import COLLECTOR
from poolbot.condor_config.knobs import Knobs
from poolbot.dropins import DEFAULT_IDENTITY
from poolbot.grouping import grouped
from poolbot.reply.errors import DaemonDead, DaemonDenied, DaemonHung, HistoryOff, PoolError, SettingRefused
from tests.fake.ads import is_met, project, select

_HISTORY_KNOBS = {"jobs": "HISTORY", "runs": "JOB_EPOCH_HISTORY", "startd": "STARTD_HISTORY"}


@dataclass(frozen=True)
class Call:
    name: str
    daemon: Daemon
    arguments: tuple
    writes: bool


class Interface:
    def __init__(self, world):
        self.world = world
        self.can_persist = True  # a test may turn it off
        self.calls = []  # failed ones too

    @property
    def writes(self):
        return [call for call in self.calls if call.writes]

    def close(self):
        pass

    def ads(self, kind, attributes, constraint="true"):
        with self._call("ads", COLLECTOR, kind, constraint) as collector:
            return select(collector.listed(kind), self.world.now, constraint, attributes)

    def daemons(self, kind):
        return sorted((Daemon.of(kind, ad) for ad in self.ads(kind, ("Name", "MyAddress"))), key=str)

    def silent_collectors(self):
        return []

    def node(self, startd, attributes=()):
        with self._call("node", startd) as found:
            slots = [project(ad, attributes) for ad in found.direct_ads()]
        if startd.name in startd_names(slots):
            return Node(startd.name, slots)
        raise PoolError(f"Startd {startd.name} answered with none of its slots.", "Try again in a moment.")

    def jobs(self, schedd, constraint, attributes, limit=-1):
        with self._call("jobs", schedd, constraint) as found:
            return select(found.job_ads(), self.world.now, constraint, attributes, limit)

    def job_groups(self, schedd, constraint, attributes, limit):
        with self._call("job_groups", schedd, constraint) as found:
            alike = grouped(found.job_ads(), lambda ad: repr(sorted(project(ad, attributes).values.items())))
            groups = [
                project(ads[0], attributes).updated({"JobCount": len(ads), "JobIds": id_of(ads[0])})
                for ads in alike.values()
            ]
            return select(groups, self.world.now, constraint, (), limit)

    def job(self, schedd, cluster, proc, attributes=()):
        constraint = f"ClusterId == {cluster}" + ("" if proc is None else f" && ProcId == {proc}")
        return next(iter(self.jobs(schedd, constraint, attributes, 1)), None)

    def factory(self, schedd, cluster):
        with self._call("factory", schedd, cluster):
            return  # it makes all its jobs at once

    def history(self, daemon, source, constraint, attributes, *, limit=-1, until=""):
        with self._call("history", daemon, source, constraint) as found:
            if not found.config[_HISTORY_KNOBS[source]]:
                raise HistoryOff(f"{_subject(daemon)} keeps no such history.")
            now = self.world.now
            newer = takewhile(lambda ad: not is_met(until, now, ad), reversed(found.records[source]))
            return select(newer, now, constraint, attributes, limit)

    def knobs(self, daemon, names=(), matching=""):
        with self._call("knobs", daemon) as found:
            return Knobs(found.knobs(names, matching))

    def priorities(self, negotiator):
        with self._call("priorities", negotiator) as found:
            return dict(found.priorities)

    def identity(self, daemon, level):
        with self._call("identity", daemon, level) as found:
            if level == "READ":
                return "unauthenticated@unmapped"
            _require_administrator(found, daemon)
            return DEFAULT_IDENTITY

    def trust_domain(self, daemon):
        return ""

    def drain(self, startd, check, reason):
        with self._write("drain", startd, check, reason) as found:
            if canonical(check) is None or not found.begin_drain(reason, check=check, start=CLOSED_START):
                raise _failed(startd, "Startd failed to start draining jobs")

    def cancel_drain(self, node):
        if not node.drain:
            return
        request_id = node.drain.text("DrainingRequestId")
        with self._write("cancel_drain", node.startd, request_id) as found:
            if not found.end_drain(request_id):
                raise _failed(node.startd, "Startd failed to cancel draining jobs")

    def kill_job(self, startd, slot):
        with self._write("kill_job", startd, slot) as found:
            found.kill_job(slot)

    def set_knobs(self, daemon, values):
        for name, value in values.items():
            with self._call("set_knob", daemon, name, value, writes=True) as found:
                if not _set(found, "runtime", name, f"$({name})" if value is None else value):
                    refused = SettingRefused(f"{_subject(daemon)} refused the setting.", "Its log says why.")
                    refused.knob = name
                    raise refused
        with self._write("reconfig", daemon) as found:
            found.reconfig()

    def persist_knob(self, daemon, name, value):
        if not self.can_persist:
            raise _failed(daemon, "condor_config_val is not installed")
        with self._call("persist_knob", daemon, name, value, writes=True) as found:
            if not _set(found, "persistent", name, value):
                raise SettingRefused(
                    f"The persistent setting of {name} was refused by {daemon}.",
                    "It reads ENABLE_PERSISTENT_CONFIG only when it starts. Its log names any other cause.",
                )

    def stop_peacefully(self, startd):
        with self._write("stop_peacefully", startd) as found:
            found.stop_peacefully()

    def keep_off(self, master, subsystem):
        with self._write("keep_off", master, subsystem) as found:
            found.keep_off(subsystem)

    def turn_on(self, master, subsystem):
        with self._write("turn_on", master, subsystem) as found:
            found.turn_on(subsystem)

    @contextmanager
    def _write(self, name, daemon, *arguments):
        with self._call(name, daemon, *arguments, writes=True) as found:
            _require_administrator(found, daemon)
            yield found

    @contextmanager
    def _call(self, name, daemon, *arguments, writes=False):
        with self.world.clock.lock:
            self.calls.append(Call(name, daemon, arguments, writes))
            surprise = self._reach(daemon).next_surprise(name)
            if callable(surprise):
                surprise()
            if surprise == "request":
                raise _failed(daemon, "the request was lost")
            yield self._reach(daemon)
            if writes:
                self.world.settle()
            if surprise == "reply":
                raise _failed(daemon, "the reply was lost")

    def _reach(self, daemon):
        """The address alone decides who hears a call."""
        if not daemon.address:
            found = self.world.daemons("collector")[0]
            host = found.host
        else:
            host = next((each for each in self.world.hosts if daemon.address.startswith(f"<{each.address}?")), None)
            found = host and next((each for each in host.daemons.values() if each.address == daemon.address), None)
        if not found or not found.running:
            dead = DaemonDead(
                f"{_subject(daemon)} is not running, or cannot be reached.", "Check its host, then try again."
            )
            dead.port_closed = not (host and host.master.running)
            raise dead
        if found.hung:
            raise DaemonHung(f"{_subject(daemon)} did not answer in time.", "Check its host, then try again.")
        if found.denying:
            raise _denied(daemon)
        return found


def _set(found, layer, name, value):
    """A missing right shows as any other refusal of a setting."""
    return found.admits(DEFAULT_IDENTITY) and found.config.write(layer, name, value)


def _subject(daemon):
    return str(daemon)[0].upper() + str(daemon)[1:]


def _failed(daemon, detail):
    return PoolError(f"The call to {daemon} failed: {detail}.", "Its log says why. Try again once it is healthy.")


def _denied(daemon):
    denied = DaemonDenied(f"{_subject(daemon)} does not accept poolbot's credentials for this.")
    denied.identity = DEFAULT_IDENTITY
    return denied


def _require_administrator(found, daemon):
    if not found.admits(DEFAULT_IDENTITY):
        raise _denied(daemon)
