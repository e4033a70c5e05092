"""2,000 nodes, 50,000 queued jobs and a week of history, beside HTCondor's own tools."""

import random
import re
import statistics
import time
from contextlib import contextmanager

from poolbot.ads.job_id import JobId
from poolbot.history.investigate import investigate
from poolbot.history.recorder import diagnose_stored
from poolbot.policy.rules import knobs_of
from poolbot.units import DAY, HOUR
from poolbot_sandbox.jobs import Event
from poolbot_sandbox.stage import await_all
from poolbot_sandbox.waiting import wait_until
from tests.bench import clones, polling, verbs, waiting
from tests.bench.timing import (
    Row,
    bench_lab,
    by_tool,
    faster,
    in_slack,
    in_terminal,
    percentile,
    timed,
    unhurried_bot,
    within,
)
from tests.bench.usage import sampling_memory

REAL_NODES = 20
ALL_NODES = clones.NODES + REAL_NODES + 1  # and one that is idle
# Its first cycle finds no node, and the benchmark ends before its second.
_DEFRAG = """
DEFRAG_INTERVAL = 3600
DEFRAG_UPDATE_INTERVAL = 300
DEFRAG_DRAINING_MACHINES_PER_HOUR = 30
DEFRAG_MAX_CONCURRENT_DRAINING = 40
"""
_SCHEDD = "MAX_HISTORY_LOG = 4000000000\nMAX_EPOCH_HISTORY_LOG = 4000000000"
# The sandbox's haste would keep both cores busy at this size.
_CALM_SCHEDD = "SCHEDD_INTERVAL = 300\nPERIODIC_EXPR_INTERVAL = 3600"
_CALM_NODE = "UPDATE_INTERVAL = 300\nPOLLING_INTERVAL = 5\nMASTER_UPDATE_INTERVAL = 300"
_CALM_MANAGER = (
    "NEGOTIATOR_CYCLE_DELAY = 3600\nNEGOTIATOR_INTERVAL = 3600\nNEGOTIATOR_SLOT_CONSTRAINT = Cloned =!= true"
)


@contextmanager
def large_pool(series="25", nodes=clones.NODES, ended_jobs=clones.ENDED):
    with bench_lab(series, schedd_config=_SCHEDD, manager_config=_DEFRAG, defrag=True) as lab:
        pool, dropins = lab.pool, ("execute-node", "marked-drain")
        clones.age_queue(pool)
        hosts = [pool.add_node(f"wn{n + 1}", dropins=dropins, cpus=2, wait=False) for n in range(REAL_NODES)]
        pool.wait_ready(*hosts)
        clones.evict_one_job(pool, hosts[0])
        await_all(pool.submit(count=2 * REAL_NODES, seconds=DAY), Event.STARTED)
        for host in (*hosts, pool.add_node("spare")):
            host.configure(_CALM_NODE)
        pool.manager.configure(_CALM_MANAGER)
        pool.ap.configure(_CALM_SCHEDD)
        lab.queued = clones.fill_queue(pool)
        clones.fill_collector(pool, nodes)
        yield lab, hosts, clones.fill_history(pool, [host.name for host in hosts], ended_jobs)


def measure():
    with large_pool() as (lab, hosts, evictions):
        bot, site = unhurried_bot(lab), lab.admin().site
        with sampling_memory(bot.process.pid) as readings:
            seconds = timed(wait_until, lambda: backfilled(site), "the backfill", 900)
            yield Row(f"Backfill of {clones.ENDED:,} jobs and {len(evictions):,} evictions", seconds)
            seconds = timed(wait_until, lambda: site.history.sources.all()[0].every_run_since, "the other runs", 900)
            yield Row("Then of all their runs, with the wait for the next poll", seconds)
            yield Row("Peak memory until then", f"{max(readings):.0f} MB")
            yield from _history(lab.pool, bot, site, evictions)
            yield from _nodes(lab.pool, bot, hosts)
            yield from _check(lab.pool, bot)
            yield from waiting.rows(lab, bot)
            scene = verbs.Scene([each.job for each in evictions], [host.name for host in hosts], "spare")
            yield from verbs.measure("Large pool", lab, bot, scene)
        peak = max(readings)
        yield Row("Peak memory of service and workers", f"{peak:.0f} MB", None, "under 400 MB", peak < 400)
        yield verbs.start_up("Large pool", bot)


def backfilled(site):
    return any(source.polled for source in site.history.sources.all()) and not site.history.runs.uncounted(
        0, time.time()
    )


def _history(pool, bot, site, evictions):
    remote = ("condor_history", "-name", pool.ap.machine)
    # An old job is one in the first day of the week. Finding a newer one costs the tool less, and poolbot the same.
    born = time.time() - clones.QUEUE_AGE
    on_real_nodes = [each for each in evictions if each.node.startswith("wn")]
    others = [each for each in evictions if each not in on_real_nodes and each.ended < time.time() - 6 * DAY]
    old = random.sample([each for each in others if each.ended > born], 45)
    older_than_queue = random.sample([each for each in others if each.ended < born - HOUR], 20)

    def why(ask, some):
        return [ask(bot, f"why {each.job}", f"Job {each.job} was evicted from {each.node}") for each in some]

    tool = by_tool(pool, old[0].node, *remote, "-epochs", old[0].job, "-af", "RemoteHost", "VacateReason")
    first_looks = why(in_slack, on_real_nodes)
    yield faster(
        "`why`, old job whose node has not been asked yet, in Slack", statistics.median(first_looks), tool, 100
    )
    # The service would come to these nodes within twenty polls.
    investigate(
        site.history,
        [run for each in old + older_than_queue for run in site.history.runs.of_job(JobId.parse(each.job))],
    )
    diagnose_stored(site.history)
    times = why(in_slack, old[:40])
    yield faster("`why`, old job, in Slack", statistics.median(times), tool, 100)
    yield within("`why`, old job, in Slack: p95", percentile(times, 95), 0.1)
    reusable = statistics.median(why(in_slack, older_than_queue))
    yield faster("`why`, old job whose id may have been reused, in Slack", reusable, tool, 100)
    yield faster("`why`, old job, in a terminal", statistics.median(why(in_terminal, old[40:])), tool, 15)

    typos = [f"{random.randrange(1000, clones.FIRST_CLUSTER)}.0" for _ in range(10)]
    ours = statistics.median(in_slack(bot, f"why {job}", f"There is no job {job}") for job in typos)
    tool = by_tool(pool, "", *remote, typos[0], "-limit", "1")
    yield Row("`why`, mistyped id, in Slack", ours, tool, "no scan", ours < tool / 10)

    for period, days, ask, place, times in (
        ("24h", 1, in_slack, "Slack", 100),
        ("7d", 7, in_terminal, "a terminal", 15),
    ):
        since = ("-since", f"EpochWriteDate < {int(time.time()) - days * DAY}")
        columns = ("-af", "Owner", "RemoteHost", "VacateReason")
        tool = by_tool(pool, evictions[-1].node, *remote, "-epochs", *since, "-const", "VacateReasonCode > 0", *columns)
        samples = []
        for _ in range(30):  # over a whole poll, so that the service's own work meets its share of them and no more
            samples.append(ask(bot, f"evictions {period}", _counts(evictions, days)))
            time.sleep(polling.POLL / 30)
        yield faster(f"`evictions {period}`, in {place}", statistics.median(samples), tool, times)
        yield Row(f"`evictions {period}`, in {place}: the slowest", max(samples))


def _counts(evictions, days):
    """Accepts the total as of any moment in the next minute. One more eviction is the real one."""
    start = time.time() - days * DAY
    least, most = (1 + sum(each.ended >= start + delay for each in evictions) for delay in (60, -1))
    return re.compile(rf"\b({'|'.join(f'{total:,}' for total in range(least, most + 1))}) evictions in the last")


def _nodes(pool, bot, hosts):
    yield within("`status`, in Slack", statistics.median(in_slack(bot, "status", "Evictions") for _ in range(15)), 0.1)
    tool = statistics.median(by_tool(pool, "big1999", "condor_status", "-compact") for _ in range(5))
    answer = f"All {ALL_NODES:,} nodes are open"
    yield faster("`nodes`, in Slack", statistics.median(in_slack(bot, "nodes", answer) for _ in range(15)), tool, 5)

    def look(host):
        return by_tool(pool, "Claimed", "condor_status", "-direct", host.machine, "-af", "State", "JobId")

    def jobs_of(host):
        running = f'JobStatus == 2 && regexp("@{host.machine}$", RemoteHost)'
        return by_tool(pool, ".", "condor_q", "-allusers", "-const", running, "-af:j", "MaxJobRetirementTime")

    some = random.sample(hosts, 5)
    ours = statistics.median(in_slack(bot, f"nodes {host.name}", "is open, with 2 jobs") for host in some)
    yield Row("`nodes NODE`, live, in Slack", ours, statistics.median(map(look, some)))
    tool = sum(look(host) + jobs_of(host) for host in hosts)
    for ask, place in ((in_slack, "Slack"), (in_terminal, "a terminal")):
        ours = statistics.median(ask(bot, f"drain wn[1-{REAL_NODES}] test", "will kill no job") for _ in range(3))
        yield faster(f"Plan for draining {REAL_NODES} busy nodes, in {place}", ours, tool, 2)


def _check(pool, bot):
    addresses = pool.run("condor_status", "-const", "PartitionableSlot", "-af", "MyAddress").split()
    sample = random.sample(addresses, 100)
    tool = sum(by_tool(pool, "True", "condor_config_val", "-address", each, *knobs_of("STARTD")) for each in sample)
    tool *= len(addresses) / len(sample)
    work, answer = (
        f"`check` of {ALL_NODES:,} nodes",
        re.compile("^(?!.*did not answer).*retirement-time-zero", re.DOTALL),
    )
    yield faster(f"{work}, the first time, in Slack", in_slack(bot, "check", answer), tool, 2)
    for ask, place in ((in_slack, "Slack"), (in_terminal, "a terminal")):
        yield faster(
            f"{work}, again, in {place}", statistics.median(ask(bot, "check", answer) for _ in range(3)), tool, 2
        )
