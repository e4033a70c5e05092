"""Explain why a job was interrupted"""

import click

from poolbot.core.errors import NotFound
from poolbot.core.expr import Ad
from poolbot.core.names import JobId, node_of, short
from poolbot.core.people import Role
from poolbot.core.reply import Bullets, Code, Reply
from poolbot.core.retirement import RETIREMENT, retirement_time
from poolbot.core.words import span
from poolbot.ops.roster import Roster
from poolbot.ops.site import Site
from poolbot_commands.verb import Call, verb

_FATES = {1: "idle", 2: "running", 3: "removed", 4: "completed", 5: "held"}


@verb(Role.VIEWER)
@click.argument("job")
def why(call: Call, job: str) -> Reply:
    """Says why each interrupted run of a job ended, and what became of the job."""
    pool, wanted = call.site.pool, JobId.parse(job)
    for schedd in pool.daemons("Schedd"):
        ads = pool.jobs(schedd, wanted.constraint, ()) or pool.history(schedd, "jobs", wanted.constraint, (), limit=1)
        if ads:
            runs = pool.history(schedd, "runs", f"{wanted.constraint} && VacateReasonCode isnt undefined", ())
            return _explain(call.site, wanted, ads[0], runs[::-1])
    raise NotFound(f"No schedd knows job {wanted}.", "Check the id.")


def _explain(site: Site, job: JobId, ad: Ad, runs: list[Ad]) -> Reply:
    fate, told, data = _FATES.get(ad.integer("JobStatus"), "running"), [], []
    for run in runs:
        name = node_of(run.text("RemoteHost"))
        node = site.pool.node(Roster(site).nodes[name].startd)
        records = site.pool.history(node.startd, "startd", job.constraint, ["BadputCausedByDraining"], limit=1)
        drained = run.integer("VacateReasonCode") == 1014 or any(
            each.flag("BadputCausedByDraining") for each in records
        )
        ran = span(run.integer("EpochWriteDate") - run.integer("JobCurrentStartDate"))
        because = f", because the node's retirement time is {retirement_time(node.slots[0], run):g}" if drained else ""
        told.append(
            f"evicted from {short(name)} by {'a drain' if drained else 'an unknown cause'} after {ran}{because}"
        )
        data.append(
            {
                "node": name,
                "cause": "drain" if drained else "unknown",
                "certainty": "proven" if drained else "unknown",
                "by": None,
            }
        )
    then = "removed by the job's own PeriodicRemove" if "attribute PeriodicRemove" in ad.text("RemoveReason") else fate
    reasons = [ad.text(name) for name in ("VacateReason", "RemoveReason", "HoldReason") if ad.text(name)]
    fix = Code(f"{RETIREMENT} = 72 * 3600" if told else "", "Fix, on the execute nodes")
    answer = (
        f"Job {job} was {told[-1]}; then {then}." if told else f"Job {job} is {fate}, with no interruption on record."
    )
    return Reply(answer, [Bullets(reasons, "Evidence"), fix], data={"job": str(job), "fate": fate, "runs": data})
