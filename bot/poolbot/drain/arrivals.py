"""Waiting jobs that a peaceful stop would evict, if one of them started just before it."""

import threading

from poolbot.ads.job_id import id_of
from poolbot.ads.names import node_of
from poolbot.ads.node import Daemon, Node
from poolbot.classads.expr import Ad, evaluate, names_in
from poolbot.classads.terms import terms
from poolbot.condor.pool import Pool
from poolbot.eviction.retirement import RETIREMENT
from poolbot.nodes.collector import CollectorView
from poolbot.parallel import ask_each
from poolbot.reply.errors import DaemonDead, PoolError

_MOST = 1000  # per schedd
# A job counts as running from the start of its shadow, a little before any slot shows it.
_COMING = f"{RETIREMENT} isnt undefined && (JobStatus == 1 || (JobStatus == 2 && time() - EnteredCurrentStatus < 300))"
_ATTRIBUTES = ("ClusterId", "ProcId", "Requirements", "RemoteHost")


class Arrivals:
    """Asks the schedds once, for any number of nodes."""

    def __init__(self, pool: Pool, listed: CollectorView) -> None:
        self._pool, self._listed = pool, listed
        self._asking = threading.Lock()
        self._answers: dict[Daemon, list[Ad] | PoolError] | None = None

    def with_own_retirement(self, node: Node) -> list[str]:
        """The ids of those that are not shown to be bound for other nodes."""
        if self._listed.refilling:
            raise PoolError("the collector may not list every schedd until 15 minutes after its restart")
        found = []
        for schedd, jobs in self._ask().items():
            if isinstance(jobs, DaemonDead) and not jobs.no_route:  # it starts nothing
                continue
            if isinstance(jobs, PoolError):
                raise jobs
            found += [id_of(job) for job in jobs if _could_start(job, node)]
            if len(jobs) >= _MOST and not found:
                raise PoolError(f"Over {_MOST:,} jobs of {schedd} have a retirement time of their own.")
        return found

    def _ask(self) -> dict[Daemon, list[Ad] | PoolError]:
        with self._asking:
            if self._answers is None:
                self._answers = ask_each(
                    lambda schedd: self._pool.jobs(schedd, _COMING, _ATTRIBUTES, _MOST), self._listed.schedds.values()
                )
            return self._answers


def _could_start(job: Ad, node: Node) -> bool:
    if host := job.text("RemoteHost"):
        return node_of(host) == node_of(node.slots[0].text("Name"))
    machine = node.slots[0].only(["Machine"])
    about_the_host = [clause for clause in terms(job.source("Requirements"), "&&") if names_in(clause) == {"machine"}]
    return not any(evaluate(clause, job, machine) is False for clause in about_the_host)
