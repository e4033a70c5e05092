"""Explain why a job waits, is held, failed or was evicted"""

import click

from poolbot.access.people import Role
from poolbot.ads.job_id import JobId
from poolbot.jobs.cluster_view import show_cluster
from poolbot.jobs.lookup import find_job
from poolbot.jobs.view import show_job, show_unmade_job
from poolbot.reply import Reply
from poolbot_commands.verb import Call, verb


@verb(Role.VIEWER)
@click.argument("job")
@click.option("--schedd", metavar="NAME", help="Which schedd's job, if several have this id.")
@click.option(
    "--run", metavar="N", type=click.IntRange(1), help="Give the evidence for this run, not for the last eviction."
)
def why(call: Call, job: str, schedd: str | None, run: int | None) -> Reply:
    """Says why JOB (123.4 or a GlobalJobId) waits, is held, failed or was evicted, with the evidence and the fix.

    A cluster id such as 123 gives a summary, and a DAG's id sums up its nodes.
    """
    history, wanted = call.site.history, JobId.parse(job)
    found = find_job(history, wanted, schedd)
    call.site.catch_up_on_advice()
    jobs = {*found.standings, *(stored.run.job for stored in found.runs)}
    if found.factory and not jobs:
        return show_unmade_job(history, wanted, found, found.factory)
    if len(jobs) > 1 or found.factory:
        return show_cluster(history, wanted, found)
    return show_job(history, found, run)
