"""A sandbox pool as a test or benchmark uses it."""

import itertools

from poolbot.settings.loading import load_settings
from poolbot.site import Site
from poolbot_commands.grammar import Grammar
from poolbot_sandbox.bot import Bot
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.slack import SlackSimulator
from poolbot_sandbox.stage import await_all
from tests.support import Person

_serial = itertools.count(1)


class Lab:
    """A pool, with the nodes, bots and people that one test adds to it."""

    def __init__(self, pool, folder, stack, *, shared=False):
        self.pool, self.folder, self._stack = pool, folder, stack
        self.hosts = []
        # A shared pool's history holds the evictions of earlier tests, which would rightly raise an alert.
        self._defaults = {"alerts": {"removed": 10_000, "storm": 10_000}} if shared else {}

    @property
    def runbooks(self):
        """A folder for the runbook_dir setting."""
        (self.folder / "runbooks").mkdir(exist_ok=True)
        return self.folder / "runbooks"

    def node(self, *dropins, name=None, **options):
        host = self.pool.add_node(name or f"wn{next(_serial)}", dropins=("execute-node", *dropins), **options)
        self._stack.callback(self.pool.remove, host)
        self.hosts.append(host)
        return host

    def nodes(self, number, *dropins, **options):
        hosts = [self.node(*dropins, wait=False, **options) for _ in range(number)]
        self.pool.wait_ready(*hosts)
        return hosts

    def schedd(self, config=""):
        host = self.pool.add_schedd(f"ap{next(_serial) + 1}", config)
        self._stack.callback(self.pool.remove, host)
        return host

    def run(self, host, count=1, **options):
        """Jobs that have started on the host."""
        return await_all(self.pool.submit(node=host.name, count=count, **options), Event.STARTED)

    def slots(self, host, *attributes):
        """The collector's view, by HTCondor's own tool."""
        constraint = f'Machine == "{host.machine}"'
        return self.pool.run("condor_status", "-const", constraint, "-af", *attributes).splitlines()

    def admin(self, **settings):
        """Someone at a terminal, sharing the state folder of this test's bot."""
        config = Bot(self.folder, self.pool, **settings).config if settings else self.folder / "poolbot.toml"
        config = config if config.exists() else Bot(self.folder, self.pool).config
        return Person(self._stack.enter_context(Site(load_settings(config), Grammar)))

    def bot(self, *, slack=True, start=True, **settings):
        simulator = self._stack.enter_context(SlackSimulator()) if slack else None
        bot = Bot(self.folder, self.pool, simulator, **(self._defaults | settings))
        self._stack.callback(_check_and_stop, bot)
        if start:
            bot.start()
        return bot


def _check_and_stop(bot):
    bot.stop()
    crashes = [line for line in bot.log.splitlines() if "Traceback" in line]
    assert not crashes, crashes[0].replace("\\n", "\n")[-1500:]
    assert not (bot.slack and bot.slack.rejections)
