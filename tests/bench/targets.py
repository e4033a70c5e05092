"""The speed targets, each beside its baseline, on a large pool with the service running."""

import random
import signal
import statistics
import subprocess
import sys
import time

from poolbot_sandbox.waiting import wait_until
from tests.bench import clones, polling
from tests.bench.large import backfilled, large_pool
from tests.bench.timing import Row, by_tool, faster, from_slack, in_slack, in_terminal, timed, unhurried_bot, within
from tests.bench.usage import sampling_memory
from tests.bench.verbs import operation_in

SCHEDDS = 20


def measure(series="25", scale=1, prepare=lambda _: None, more=lambda *_: ()):
    """`scale` times 50,000 slots. `prepare` is given the lab before the service starts, and `more` adds rows."""
    with large_pool(series, clones.NODES * scale, ended_jobs=10_000) as (lab, hosts, evictions):
        prepare(lab)
        alone = polling.shares(lab.pool)
        bot, site = unhurried_bot(lab), lab.admin().site
        with sampling_memory(bot.process.pid) as readings:
            wait_until(lambda: backfilled(site), "the backfill", 900)
            yield Row("The first `check`, which asks every node", in_terminal(bot, "check", "retirement-time-zero"))
            yield from in_a_terminal(lab, bot, hosts)
            yield from through_slack(bot, hosts)
            site.database.query("UPDATE runs SET look_again = NULL")  # as in a service that has caught up
            time.sleep(5)
            yield from polling.rows(lab.pool, alone, scale)
            yield from more(bot, site)
            yield from many_schedds(lab, bot, site, evictions)
        peak, limit = max(readings), 400 * scale
        yield Row("Peak memory of service and workers", f"{peak:.0f} MB", None, f"under {limit} MB", peak < limit)


def in_turns(ours, theirs, inputs):
    """Or the machine's drift would pass for a difference."""
    return map(statistics.median, zip(*((ours(each), theirs(each)) for each in inputs), strict=True))


def in_a_terminal(lab, bot, hosts):
    def bare(_):
        return timed(subprocess.run, [sys.executable, "-c", "pass"])

    def by_hand(host):
        running = f'JobStatus == 2 && regexp("@{host.machine}$", RemoteHost)'
        slots = by_tool(lab.pool, "Claimed", "condor_status", "-direct", host.machine, "-af", "State", "JobId")
        return slots + by_tool(lab.pool, ".", "condor_q", "-allusers", "-const", running, "-af:j", "RemoteHost")

    ours, python = in_turns(lambda _: in_terminal(bot, "ops", "peration"), bare, range(15))
    yield Row("`ops` in a terminal, beside `python -c pass`", ours, python, "8 times as long", ours <= 8 * python)
    for verb, answer in (("nodes", "nodes are open"), ("status", "Evictions")):
        times = in_turns(
            lambda _, verb=verb, answer=answer: in_terminal(bot, verb, answer),
            lambda _: by_tool(lab.pool, "big1999", "condor_status", "-compact"),
            range(7),
        )
        yield faster(f"`{verb}` in a terminal, beside `condor_status -compact`", *times, 2)
    times = in_turns(
        lambda host: in_terminal(bot, f"drain {host.name} test", "will kill no job"), by_hand, random.sample(hosts, 9)
    )
    yield faster("Plan for one node in a terminal, beside `condor_status -direct` and `condor_q`", *times, 1)
    jobs = [job for sort, some in lab.queued.items() if sort != "held" for job in random.sample(some, 3)]
    times = in_turns(
        lambda job: in_terminal(bot, f"why {job}", f"Job {job}"),
        lambda job: by_tool(lab.pool, "Run analysis summary", "condor_q", "-better-analyze", job),
        jobs,
    )
    yield faster("`why` on an idle job in a terminal, beside `condor_q -better-analyze`", *times, 1)


def through_slack(bot, hosts):
    changes = {
        "drain {} test": ("will kill no job", "is closed"),
        "undrain {}": ("will let new jobs start", "is open again"),
        "defrag pause": ("starts no drains", "Defrag is paused"),
        "defrag resume --evict": ("ends that pause", "no longer paused"),
        "preemption pause": ("preempts no job", "Preemption is paused"),
        "preemption resume --evict": ("After this change", "no longer paused"),
    }
    times = {(words, stage): [] for words in changes for stage in ("Plan", "Confirmation")}
    for host in random.sample(hosts, 3):
        for words, (planned, done) in changes.items():
            time.sleep(1.3)  # Slack takes a message a second
            seconds, plan = from_slack(bot, words.format(host.name), planned)
            times[words, "Plan"].append(seconds)
            times[words, "Confirmation"].append(in_slack(bot, f"ops confirm {operation_in(plan)}", done))
    for (words, stage), some in times.items():
        yield within(f"{stage} of `{words.format('NODE')}`, in Slack", statistics.median(some), 0.2)
    for verb, answer in (("digest", "Core-hours lost"), ("defrag", "Defrag is")):
        first, *again = (in_slack(bot, verb, answer) for _ in range(6))
        yield within(f"`{verb}` in Slack, after minutes without it", first, 0.3)
        yield within(f"`{verb}` again", statistics.median(again), 0.3)
    yield within(
        "`check` again", statistics.median(in_slack(bot, "check", "retirement-time-zero") for _ in range(5)), 0.3
    )


def many_schedds(lab, bot, site, evictions):
    def why(each):
        return from_slack(bot, f"why {each.job}", f"Job {each.job} was evicted")

    others = getattr(lab, "other_schedds", None) or add_schedds(lab.pool)
    wait_until(lambda: sum(bool(each.polled) for each in site.history.sources.all()) == SCHEDDS, "every schedd", 300)
    old = [each for each in evictions if time.time() - clones.QUEUE_AGE < each.queued]
    yield within(
        f"`why` with {SCHEDDS} schedds", statistics.median(why(each)[0] for each in random.sample(old, 15)), 0.15
    )
    for host in others[:2]:
        host.signal("schedd", signal.SIGSTOP)
    answers = [why(each) for each in random.sample(old, 5)]
    assert all(host.machine in text for host in others[:2] for _, text in answers)
    yield within("The same with 2 of them hung, at worst", max(seconds for seconds, _ in answers), 1)


def add_schedds(pool):
    others = [pool.add_schedd(f"ap{number}", "SCHEDD_INTERVAL = 300", wait=False) for number in range(2, SCHEDDS + 1)]
    pool.wait_ready(*others)
    return others
