"""Explain why a job was interrupted"""

from dataclasses import replace

import click

from poolbot.access.people import Role
from poolbot.ads.job_id import JobId
from poolbot.jobs.cluster_view import show_cluster
from poolbot.jobs.lookup import find_job
from poolbot.jobs.view import show_job
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
@click.argument("job")
@click.option("--schedd", metavar="NAME", help="Which schedd's job, if several have this id.")
@click.option(
    "--run", metavar="N", type=click.IntRange(1), help="Give the evidence for this run, not for the last eviction."
)
def why(call: Call, job: str, schedd: str | None, run: int | None) -> Reply:
    """Gives the cause of each interrupted run of JOB (123.4 or a GlobalJobId), the evidence, the cost and the fix.

    A cluster id such as 123 gives a summary.
    """
    wanted = JobId.parse(job)
    found = find_job(call.site.history, wanted, schedd)
    jobs = {*found.standings, *(stored.run.job for stored in found.runs)}
    if len(jobs) > 1:
        return show_cluster(call.site.history, wanted, found)
    return show_job(call.site.history, replace(wanted, proc=jobs.pop().proc), found, run)
