"""A machine, and the master that runs its daemons."""

from collections import Counter

from tests.fake.daemon import FakeDaemon
from tests.fake.world import DOMAIN, control

_BASE = f"""
LOCALNAME = $(SUBSYSTEM)
UID_DOMAIN = {DOMAIN}
FILESYSTEM_DOMAIN = {DOMAIN}
ALLOW_ADMINISTRATOR = condor@{DOMAIN}
"""
_LONGEST_BACKOFF = 3600


class Master(FakeDaemon):
    kind, my_type = "master", "DaemonMaster"

    def keep_off(self, subsystem):
        """A name that it does not know shows only in its log."""
        if daemon := self._child(subsystem):
            self._kept_off.add(daemon)
            if daemon.running and daemon.kind == "startd":
                daemon.stop_gracefully()
            elif daemon.running:
                daemon.stop()

    def turn_on(self, subsystem):
        if daemon := self._child(subsystem):
            if daemon.running and daemon in self._kept_off:
                self._awaited.add(daemon)  # its stop cannot be called off
            self._kept_off.discard(daemon)
            daemon.start()

    def notice_exit(self, daemon):
        master, child = self.pid, daemon.pid

        def start_again():
            if self.running and (self.pid, daemon.pid) == (master, child) and daemon not in self._kept_off:
                daemon.start()

        if daemon is self:
            return
        # It waits longer each time that a daemon dies as it starts.
        self._failures[daemon] = self._failures[daemon] + 1 if daemon.started == self.world.now else 0
        delay = 1 if daemon in self._awaited else min(9 + 2 ** self._failures[daemon], _LONGEST_BACKOFF)
        self._awaited.discard(daemon)
        self.world.clock.after(delay, start_again)

    def _child(self, subsystem):
        return self.host.daemons.get(subsystem.lower())

    def _begin(self):
        self._kept_off, self._awaited, self._failures = set(), set(), Counter()

    def _attributes(self):
        daemons = self.host.daemons.values()
        return {f"{each.subsystem}_StartTime": each.started if each.running else 0 for each in daemons}


class Host:
    def __init__(self, world, name, kinds, texts):
        """`kinds` are the classes of its daemons, and `texts` its config files. "second@wn1" shares wn1's machine."""
        self.world, self.name = world, name
        self.daemon_name = name if "." in name else f"{name}.{DOMAIN}"
        self.machine = self.daemon_name.rpartition("@")[2]
        number = next(world.serial)
        self.address = f"192.0.2.{number % 250 + 1}:{9618 + number // 250}"
        self.boots, self.daemons = 0, {}
        daemon_list = " ".join(kind.kind.upper() for kind in (Master, *kinds))
        self.files = [("base", f"{_BASE}DAEMON_LIST = {daemon_list}")]
        self.files += [(f"{position}.conf", text) for position, text in enumerate(texts) if text]
        self.master = Master(self)
        for kind in kinds:
            kind(self)
        world.hosts.append(self)

    def __repr__(self):
        return f"Host({self.machine})"

    @control
    def configure(self, text, *, reconfig=True):
        """Adds a config file, which is read after all the others."""
        self.files.append((f"later-{len(self.files)}.conf", text))
        for daemon in self.daemons.values():
            if reconfig and daemon.running:
                daemon.reconfig()

    @control
    def boot(self):
        if not self.master.running:
            self.boots += 1
            for daemon in self.daemons.values():
                daemon.start()

    @control
    def shut_down(self):
        """Jobs are evicted, and the daemons withdraw their ads."""
        for daemon in self.daemons.values():
            daemon.stop()

    @control
    def cut_power(self):
        """Nobody is told, so the ads stay in the collector."""
        for daemon in self.daemons.values():
            daemon.kill()

    @control
    def reboot(self, seconds=60):
        """Moves the clock on by the time that this takes."""
        self.shut_down()
        self.world.clock.advance(seconds)
        self.boot()
