"""The collector and the negotiator."""

from poolbot.classads.expr import Ad
from tests.fake.daemon import FakeDaemon
from tests.fake.world import DOMAIN, control

_UPDATE_INTERVAL = 300
_FRESH_PRIORITY = 500.0


class Collector(FakeDaemon):
    kind, my_type = "collector", "Collector"

    def listed(self, kind):
        """It hears of every change at once, except from a daemon that has stopped reporting."""
        if kind == "Accounting":
            users = (user for each in self.world.daemons("negotiator") for user in each.priorities)
            return [Ad.of(Name=user) for user in users]
        daemons = self.world.daemons() if kind == "Any" else self.world.daemons(kind.lower())
        return [ad for daemon in daemons for ad in self._heard_from(daemon)]

    def _heard_from(self, daemon):
        """After a restart it knows a daemon only from that one's next report."""
        moment, ads = daemon.report()
        return ads if daemon.configured >= self.started or moment >= self.started + _UPDATE_INTERVAL else []

    def _attributes(self):
        return {"DaemonStartTime": None, "DaemonLastReconfigTime": None, "MyCurrentTime": self.configured}


class Negotiator(FakeDaemon):
    kind, my_type = "negotiator", "Negotiator"

    def __init__(self, host):
        super().__init__(host)
        self.priorities = {}  # by user@domain. A test may set them

    def note_user(self, user):
        self.priorities.setdefault(f"{user}@{DOMAIN}", _FRESH_PRIORITY)

    @control
    def cycle(self):
        """Starts each idle job on the first node that takes it, and returns those jobs. It never runs by itself."""
        idle = [job for schedd in self.world.daemons("schedd") if schedd.running for job in schedd.idle_jobs()]
        return [job for job in idle if any(startd.claim(job) for startd in self.world.daemons("startd"))]
