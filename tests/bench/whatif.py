"""Whether predictions come true on real daemons, and how fast a month is replayed."""

import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from poolbot.history.causes import rules_version
from poolbot.history.ended_run import EndedRun, Outcome
from poolbot.history.replayable import Replayable
from poolbot.units import DAY, HOUR
from poolbot_sandbox.waiting import wait_until
from tests.bench.timing import Row, bench_lab, in_slack, unhurried_bot, within
from tests.waits import await_clock

NODES, DRAINS, APART = 6, 24, 15
VACATE = 2
RETIREMENTS = (15, 30, 50)
_JOBS = {"short": (4, 14), "medium": (15, 35), "long": (35, 70)}  # seconds, by user


def measure():
    yield from _predictions()
    yield from _a_month()


def _predictions():
    """Each pool has the same jobs and the same drains. Only the record of the one with no retirement time is asked."""
    with ThreadPoolExecutor(4) as threads:
        (jobs, recorded, predicted), *others = threads.map(_workload, (0, *RETIREMENTS))
    yield Row(
        f"Recorded, with {jobs} jobs done: evictions, core-seconds lost and idle",
        "{:.0f}, {:.0f}, {:.0f}".format(*recorded),
    )
    for seconds, (_, real, _) in zip(RETIREMENTS, others, strict=True):
        for what, said, was in zip(
            ("evictions", "core-seconds lost", "core-seconds idle"), predicted[seconds], real, strict=True
        ):
            error = (said - was) / max(was, 1)
            target = ("within 15%", abs(error) <= 0.15) if "idle" not in what else ()
            yield Row(
                f"Retirement of {seconds} s: {what}",
                f"{said:,.0f} predicted, {was:,.0f} real: {error:+.0%}",
                None,
                *target,
            )


def _workload(retirement):
    config = f"MaxJobRetirementTime = {retirement}\nMachineMaxVacateTime = {VACATE}"
    with bench_lab() as lab:
        hosts, chance = lab.nodes(NODES, config=config), random.Random(7)
        lab.bot(slack=False)
        admin = lab.admin()
        for user, (least, most) in _JOBS.items():
            lengths = "\n".join(f"length{proc} = {chance.randint(least, most)}" for proc in range(400))
            lab.pool.submit(count=400, user=user, seconds="$(length$(Process))", lines=f"{lengths}\nlog =")
        began, drains = time.time() + 45, []
        for number in range(DRAINS):
            await_clock(began + number * APART)
            host = hosts[number % NODES]
            drains.append((host.machine, int(time.time())))
            lab.pool.run("condor_drain", "-graceful", "-resume-on-completion", f"slot1@{host.machine}", check=False)
        await_clock(time.time() + 75)  # for the last drains to end, and their jobs to run again
        real = _from_htcondors_record(lab, drains)
        wait_until(lambda: admin.ask("evictions").data["total"] == real[0], "every eviction to be recorded")
        done = len(lab.pool.run("condor_history", "-af", "ProcId").split())
        return done, real, {seconds: _predicted(admin, seconds) for seconds in RETIREMENTS}


def _from_htcondors_record(lab, drains):
    shown = lab.pool.run(
        "condor_history", "-epochs", "-af", "RemoteHost", "JobCurrentStartDate", "EpochWriteDate", "VacateReasonCode"
    )
    runs = [
        (slot.partition("@")[2], int(start), int(end), code)
        for slot, start, end, code in map(str.split, shown.splitlines())
    ]
    lost = [end - start for _, start, end, code in runs if code == "1014"]
    idle = 0
    for machine, began in drains:
        left = [end - began for node, start, end, _ in runs if node == machine and start < began <= end]
        idle += 4 * max(left, default=0) - sum(left)
    return len(lost), sum(lost), idle


def _predicted(admin, seconds):
    data = admin.ask(f"whatif retirement={seconds}s").data
    return data["evictions"]["then"], data["core_hours_lost"]["then"] * HOUR, data["core_hours_idle"]["then"] * HOUR


def _a_month():
    """Loaded straight into the store, at the large pool's rate: 200,000 runs and 20,000 evictions a week."""
    with bench_lab() as lab:
        lab.node()
        _fill(lab.admin().site.history, random.Random(1), int(time.time()) - HOUR)
        bot = unhurried_bot(lab)
        wait_until(lab.admin().site.history.measured, "the service's own advice")
        for command, answer in (("whatif retirement=24h", "in place of 86,000"), ("whatif retirement", "Grant")):
            yield within(
                f"`{command}` over 30 days, in Slack",
                statistics.median(in_slack(bot, command, answer) for _ in range(5)),
                2,
            )


def _fill(history, chance, now):
    def length():
        return 60 + int(chance.expovariate(1 / (5 * HOUR)))

    def node():
        return f"big{chance.randrange(2000):04}.pool.test"

    history.every_run.add(
        EndedRun(
            now - number * 29 * DAY // 860_000,
            "ap",
            number,
            0,
            1,
            node(),
            f"user{number % 200}",
            "",
            length(),
            1,
            0,
            0,
            Outcome.SUCCEEDED,
        )
        for number in range(860_000)
    )
    drains, evicted = [(node(), now - chance.randrange(29 * DAY)) for _ in range(8600)], []
    for number, (name, began) in enumerate(drains * 10):
        age, cause = length(), "defrag" if number % 8600 % 2 else "user-priority"
        needed = age + length() if chance.random() < 0.7 else None
        evicted.append(
            Replayable(
                began,
                number,
                name,
                f"user{number % 200}",
                cause,
                began - age,
                began,
                1,
                age,
                False,
                0,
                None,
                600,
                None,
                needed,
            )
        )
    history.replayables.put([], evicted)
    history.database.execute_many(
        "INSERT OR IGNORE INTO drains VALUES (?1, ?2, 'Defrag cm', 1, ?2 + 3600)", drains[1::2]
    )
    history.database.execute_many(
        """INSERT INTO runs (cluster, proc, schedd, queued, number, node, user, ended, core_seconds, record,
                             rules_version, cause, eviction)
           VALUES (?, 0, 'ap', 0, 1, ?, ?, ?, ?, '{}', ?, ?, 1)""",
        [(run.run, run.node, run.user, run.ended, run.lost, rules_version(), run.cause) for run in evicted],
    )
