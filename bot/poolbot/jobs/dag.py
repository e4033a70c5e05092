"""A DAG's nodes, in the queue and on record."""

import contextlib
from collections import Counter
from dataclasses import dataclass
from typing import Literal, get_args

from poolbot.ads.job_id import JobId
from poolbot.classads.expr import Ad
from poolbot.eviction.fate import COMPLETED, HELD, IDLE, REMOVED
from poolbot.grouping import grouped
from poolbot.history.coverage import Source
from poolbot.history.history import History
from poolbot.history.run import ENDING_ATTRIBUTES, RUN_ATTRIBUTES, Standing
from poolbot.history.schedds import OVERLAP, PAGE, daemon_of, store_endings
from poolbot.jobs.ended import how_it_ended
from poolbot.jobs.explanation import Explanation
from poolbot.reply import Step
from poolbot.reply.errors import HistoryOff
from poolbot.reply.words import clip, count, listing, one_line, sentence

NodeState = Literal["failed", "removed", "held", "evicted", "idle", "running", "done"]
_WORST_FIRST: tuple[NodeState, ...] = get_args(NodeState)


@dataclass(frozen=True)
class DagNode:
    standing: Standing
    evictions: int

    @property
    def state(self) -> NodeState:
        if self.standing.status == COMPLETED:
            return "failed" if self.standing.failed else "done"
        if self.standing.status in (REMOVED, HELD):
            return "removed" if self.standing.status == REMOVED else "held"
        if self.standing.status == IDLE:
            return "evicted" if self.evictions else "idle"
        return "running"


@dataclass(frozen=True)
class Dag:
    nodes: list[DagNode]  # worst first
    unsubmitted: int  # as DAGMan last told its schedd, which it does every few minutes
    unrecorded: Counter[NodeState]  # that DAGMan counts, as when a script failed or the history has lost them

    @property
    def tally(self) -> Counter[NodeState]:
        return Counter(node.state for node in self.nodes) + self.unrecorded


def read_dag(history: History, source: Source, dag: JobId, ad: Ad | None) -> Dag:
    schedd, ours = daemon_of(source), f"DAGManJobId == {dag.cluster}"
    queued = history.pool.jobs(schedd, ours, (*ENDING_ATTRIBUTES, "HoldReason"), PAGE) if ad else []
    if not source.polled or not source.endings_complete:
        with contextlib.suppress(HistoryOff):
            until = f"EnteredCurrentStatus < {dag.queued - OVERLAP}"
            store_endings(
                history, source, history.pool.history(schedd, "jobs", ours, RUN_ATTRIBUTES, limit=PAGE, until=until)
            )
    standings = [*history.runs.ended_nodes(dag), *(Standing.read(each, source.schedd) for each in queued)]
    evictions = history.runs.evictions_of({each.job for each in standings})
    # A node may have several jobs, and a retry has a new cluster.
    latest = {each.dag_node: each.job.cluster for each in sorted(standings, key=lambda each: each.job.cluster)}
    jobs = [DagNode(each, evictions[each.job]) for each in standings if latest[each.dag_node] == each.job.cluster]
    jobs.sort(key=lambda node: (_WORST_FIRST.index(node.state), -node.evictions, node.standing.job.cluster))
    nodes = [group[0] for group in grouped(jobs, lambda node: node.standing.dag_node).values()]
    told, seen = ad or Ad({}), Counter(node.state for node in nodes)
    unrecorded = Counter[NodeState](
        {
            "failed": told.integer("DAG_NodesFailed") - seen["failed"] - seen["removed"],
            "done": told.integer("DAG_NodesDone") - seen["done"],
        }
    )
    return Dag(nodes, told.integer("DAG_NodesUnready") + told.integer("DAG_NodesReady"), +unrecorded)


def sum_up(dag: Dag) -> Explanation:
    counts = [f"{dag.tally[state]:,} {state}" for state in _WORST_FIRST if dag.tally[state]]
    counts += [f"{dag.unsubmitted:,} not yet submitted"] if dag.unsubmitted else []
    message = f"of its nodes, {listing(counts, 8)}" if counts else "none of its nodes is in the queue or on record"
    evidence = [_about(node) for node in dag.nodes if node.state not in ("running", "done") or node.evictions][:10]
    if dag.unrecorded:
        evidence.append(f"{dag.unrecorded.total():,} of those are known only from DAGMan's count. See its dagman.out.")
    worst = [node.standing for node in dag.nodes if node.state != "done"][:1]
    steps = [
        Step(f"For its worst node, {each.dag_node}:", ("why", each.job.global_id), f"Why {each.job}") for each in worst
    ]
    return Explanation("proven", message, evidence, steps=steps, cause="dag")


def _about(node: DagNode) -> str:
    standing = node.standing
    detail = (
        how_it_ended(standing).message if node.state in ("failed", "removed") else clip(one_line(standing.reason), 150)
    )
    evicted = f" It was evicted {count(node.evictions, 'time')}." if node.evictions else ""
    return sentence(f"{standing.dag_node} ({standing.job}): {node.state}" + (f"; {detail}" if detail else "")) + evicted
