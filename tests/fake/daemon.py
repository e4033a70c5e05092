"""What every daemon has: a process, a configuration, an ad, and ways to fail."""

from fnmatch import fnmatchcase

from poolbot.ads.node import Daemon
from tests.fake.ads import ad_of
from tests.fake.config import Layers
from tests.fake.world import control

_LIFETIME = 900  # of an ad in the collector


class FakeDaemon:
    kind = my_type = ""

    def __init__(self, host):
        self.host, self.world = host, host.world
        self.subsystem = self.kind.upper()
        self.config = Layers(self.subsystem, host.files)
        self.running = self.hung = self.denying = False
        self.pid = self.started = self.configured = 0
        self._last_report = None  # the moment and the ads, while it sends no newer ones
        self._surprises = []
        host.daemons[self.kind] = self

    def __repr__(self):
        return f"{self.kind} {self.name}"

    @property
    def name(self):
        return self.host.daemon_name

    @property
    def address(self):
        """The same after a restart of this daemon, and another after one of its master."""
        return f"<{self.host.address}?alias={self.host.machine}&sock={self.kind}_{self.host.boots}>"

    @property
    def handle(self):
        """What the Pool interface takes."""
        return Daemon(self.kind, self.name, self.address)

    # What a test can do to it.

    @control
    def restart(self):
        self.stop()
        self.world.clock.advance(1)
        self.start()

    @control
    def start(self):
        if self.running:
            return
        if self.started == self.world.now:  # DaemonStartTime is all that tells two processes apart
            self.world.clock.advance(1)
        self.running, self.hung, self._last_report = True, False, None
        self.pid, self.started = 1000 + next(self.world.serial), self.world.now
        self.config.start()
        self._begin()
        self._take_up_config()

    @control
    def stop(self):
        """A fast shutdown, in which it withdraws its ads. It stays off until `start`."""
        if self.running:
            self._end(orderly=True)
        self.running, self._last_report = False, None

    @control
    def kill(self):
        """It is dead until `start`, and its ads stay in the collector."""
        if self.running:
            self.stop_reporting()
            self._end(orderly=False)
        self.running = False

    @control
    def crash(self):
        """Like `kill`, but its master starts it again."""
        self.kill()
        self.host.master.notice_exit(self)

    @control
    def hang(self):
        self.stop_reporting()
        self.hung = True

    @control
    def deny(self):
        """It refuses every call, reads too."""
        self.denying = True

    @control
    def stop_reporting(self):
        """The collector keeps the ads as they are now, until they expire."""
        self._last_report = self._last_report or (self.world.now, self.ads())

    @control
    def recover(self):
        """Undoes `hang`, `deny` and `stop_reporting`."""
        self.hung = self.denying = False
        if self.running:
            self._last_report = None

    @control
    def reconfig(self):
        self.config.reload()
        self._take_up_config()

    def before(self, call, action):
        """Runs the action once, in the instant before the next call of this name, such as "drain"."""
        self._surprises.append((call, action))

    def lose_request(self, call, times=1):
        """The next call of this name fails, and has no effect."""
        self._surprises += [(call, "request")] * times

    def lose_reply(self, call, times=1):
        """The next call of this name takes effect, and then fails."""
        self._surprises += [(call, "reply")] * times

    # What the pool and the other daemons use.

    def next_surprise(self, call):
        found = next((each for each in self._surprises if each[0] == call), None)
        if found:
            self._surprises.remove(found)
        return found and found[1]

    def admits(self, identity):
        return any(fnmatchcase(identity, entry) for entry in self.config.items("ALLOW_ADMINISTRATOR"))

    def knobs(self, names, pattern):
        names = [*names, *(self.config.matching(pattern) if pattern else ())]
        values = {name: str(self.pid) if name.upper() == "PID" else self.config[name] for name in names}
        return {name: value for name, value in values.items() if value}

    def ads(self):
        return [ad_of(self._common_attributes() | self._attributes())]

    def report(self):
        """When it last sent ads to the collector, and those ads."""
        if self._last_report:
            moment, ads = self._last_report
            return moment, ads if self.world.now < moment + _LIFETIME else []
        return self.world.now, self.ads() if self.running else []

    def _common_attributes(self):
        return {
            "MyType": self.my_type,
            "Name": self.name,
            "Machine": self.host.machine,
            "MyAddress": self.address,
            "CondorVersion": f"$CondorVersion: {self.world.version} 2026-01-01 $",
            "DaemonStartTime": self.started,
            "DaemonLastReconfigTime": self.configured,
            "MyCurrentTime": self.world.now,
            "LastHeardFrom": self.world.now,
        }

    def _take_up_config(self):
        self.configured = self.world.now
        if not self._can_use_config():
            self.crash()

    # What each kind of daemon fills in.

    def _attributes(self):
        return {}

    def _can_use_config(self):
        return True

    def _begin(self):
        """Sets up what a new process starts with."""

    def _end(self, *, orderly):
        """Gives up what ends with the process."""
