"""What the hosts of one fake pool share."""

import functools
import itertools

DOMAIN = "pool.test"


class World:
    def __init__(self, clock, version):
        self.clock, self.version = clock, version
        self.hosts = []
        self.serial = itertools.count(1)
        self._settling = False
        clock.watch(self.settle)

    @property
    def now(self):
        """In whole seconds, as the daemons count."""
        return int(self.clock.now())

    @property
    def release(self):
        return tuple(map(int, self.version.split(".")))

    def daemons(self, *kinds):
        everyone = [daemon for host in self.hosts for daemon in host.daemons.values()]
        return [daemon for daemon in everyone if not kinds or daemon.kind in kinds]

    def settle(self):
        """Lets the daemons act on a change."""
        if self._settling:  # the daemons use the controls too
            return
        self._settling = True
        try:
            # A startd comes twice, since a rule may have taken its last job away.
            for daemon in (*self.daemons("startd"), *self.daemons("schedd"), *self.daemons("startd")):
                if daemon.running and not daemon.hung:
                    daemon.poll()
        finally:
            self._settling = False


def control(method):
    """Marks what a test may do to the pool. It is safe beside other threads, and its effects are there on return."""

    @functools.wraps(method)
    def locked(self, *arguments, **options):
        with self.world.clock.lock:
            result = method(self, *arguments, **options)
            self.world.settle()
            return result

    return locked
