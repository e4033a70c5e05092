"""How things are timed and reported."""

import math
import re
import statistics
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from poolbot_sandbox.pool import SandboxPool
from poolbot_sandbox.release import find_release
from poolbot_sandbox.slack import ADMIN
from tests.lab import Lab


@dataclass
class Row:
    work: str
    ours: float | str
    baseline: float | None = None
    target: str = ""
    met: bool | None = None

    def cells(self):
        ratio = f"{self.baseline / self.ours:,.1f}x" if self.baseline else ""
        met = {True: "yes", False: "**missed**", None: ""}[self.met]
        return [self.work, show(self.ours), show(self.baseline), ratio, self.target, met]


def faster(work, ours, baseline, times):
    return Row(work, ours, baseline, f"{times}x", baseline / ours >= times)


def within(work, ours, limit):
    return Row(work, ours, target=f"under {show(limit)}", met=ours < limit)


def show(seconds):
    if not isinstance(seconds, int | float):
        return seconds or ""
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.01 else f"{seconds * 1000:.1f} ms"


def percentile(times, percent):
    return sorted(times)[math.ceil(len(times) * percent / 100) - 1]


def timed(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - started


def median(action, inputs):
    return statistics.median(timed(action, each) for each in inputs)


def from_slack(bot, text, expect):
    """The seconds from sending a command to its answer being posted, and that answer, which is checked."""
    started, mark = time.perf_counter(), bot.slack.mark()
    if re.match("ops (confirm|cancel|pause|resume)", text):  # these answer by editing the operation's message
        bot.slack.command(ADMIN, text)
        answer = bot.slack.wait_for(ADMIN, expect, after=mark).text
    else:
        answer = bot.slack.ask(ADMIN, text, timeout=120).text
    seconds = time.perf_counter() - started
    assert _says(answer, expect), (text, answer)
    return seconds, answer


def from_terminal(bot, text, expect):
    """The seconds for the whole process, and its answer, which is checked."""
    started = time.perf_counter()
    done = bot.terminal(*text.split())
    seconds, answer = time.perf_counter() - started, " ".join((done.stdout + done.stderr).split())
    assert _says(answer, expect), (text, done)
    return seconds, answer


def in_slack(bot, text, expect):
    return from_slack(bot, text, expect)[0]


def in_terminal(bot, text, expect):
    return from_terminal(bot, text, expect)[0]


def by_tool(pool, expect, *command):
    """Seconds for one of HTCondor's tools."""
    started = time.perf_counter()
    output = pool.run(*command, check=False)
    seconds = time.perf_counter() - started
    assert _says(output, expect), (command, output[-1000:])
    return seconds


def _says(answer, expect):
    return expect.search(answer) if isinstance(expect, re.Pattern) else expect in answer


def unhurried_bot(lab):
    """Polls at the default pace, and lets one user send commands without limit."""
    return lab.bot(poll_interval="60s", access={"commands_per_minute": 1_000_000}, runbook_dir=str(lab.runbooks))


@contextmanager
def bench_lab(series="25", **options):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        yield Lab(stack.enter_context(SandboxPool(find_release(series), **options)), folder, stack)
