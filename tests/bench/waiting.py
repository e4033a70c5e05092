"""Why jobs wait, on the large pool."""

import random
import statistics

from tests.bench.timing import by_tool, faster, in_slack, within

_ANSWERS = {
    "requirements": "which no node has",
    "too-large": "the largest node has",
    "nodes-full": "nodes that could run it are full",
    "next-cycle": "has room for it",
}


def rows(lab, bot):
    for sort, answer in _ANSWERS.items():
        jobs = random.sample(lab.queued[sort], 11)
        # In turns, or the machine's drift would pass for a difference.
        times = [
            (
                by_tool(lab.pool, "Run analysis summary", "condor_q", "-better-analyze", job),
                in_slack(bot, f"why {job}", answer),
            )
            for job in jobs
        ]
        tool, ours = map(statistics.median, zip(*times, strict=True))
        yield faster(f"`why`, idle job: {sort}, in Slack", ours, tool, 2)
    for command, answer in (("jobs --idle", "40,000 jobs"), ("jobs --held", "10,000 jobs"), ("jobs", "50,040 jobs")):
        yield within(f"`{command}`, in Slack", statistics.median(in_slack(bot, command, answer) for _ in range(5)), 2)
