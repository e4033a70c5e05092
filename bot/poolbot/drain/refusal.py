"""A node that a drain cannot close, and the refusal that says why and what would lift it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from poolbot.ads.names import fold
from poolbot.drain.model import DrainRequest, NodePlan
from poolbot.drain.obstacles import Obstacle, describe
from poolbot.drain.view import labels, node_data
from poolbot.eviction.prediction import eviction_table
from poolbot.grouping import grouped
from poolbot.nodes.closed import Method
from poolbot.reply import Block, Bullets, Failure, Reply, Step
from poolbot.reply.errors import PoolError
from poolbot.reply.words import listing


@dataclass(frozen=True)
class Blocked:
    plan: NodePlan
    cause: Literal["unread", "unknown fate", "no backfill", "others' drain", "others' stop", "runbook", "unsafe"]
    error: PoolError | None = None  # if it is unread
    run: str = ""  # the runbook run that is going to reopen it
    others: Obstacle | None = None
    obstacles: Mapping[Method, tuple[Obstacle, ...]] = field(default_factory=dict)  # if it is unsafe

    @property
    def failure(self) -> Failure:
        if self.error:
            return self.error.kind
        return "unreachable" if self.cause == "unknown fate" else "refused"

    @property
    def only_reopens(self) -> bool:
        """Whether the trouble is that it would not stay closed, and not that a job is at risk."""
        if self.cause == "others' drain":
            return not self.plan.jobs
        if self.cause == "others' stop":
            return self.others is not None and self.others.kind == "others-stop"
        return self.cause == "runbook"


def show_refusal(nodes: Sequence[NodePlan | Blocked], request: DrainRequest) -> Reply:
    blocked = [each for each in nodes if isinstance(each, Blocked)]
    plans = [each.plan for each in blocked]
    trouble = f"Cannot promise to spare every job on {labels(plans)}"
    if all(each.only_reopens for each in blocked):
        trouble = f"Cannot promise to keep {labels(plans)} closed"
    elif all(each.cause == "no backfill" for each in blocked):
        trouble = f"Cannot backfill {labels(plans)}"
    elif request.method == "evict":
        trouble = f"Cannot tell what an eviction would do on {labels(plans)}"
    reasons = [
        " ".join([f"{each.plan.label}: {_cause(each, request.method)}", *_details(each, request.method)])
        for each in blocked
    ]
    at_risk = [(plan.label, job) for plan in plans for job in plan.jobs if job.evicted_in is not None]
    blocks: list[Block] = [Bullets(reasons), eviction_table(at_risk, "If it were closed regardless")]
    steps = [_way_out(blocked, request)]
    if rest := fold(each.label for each in nodes if isinstance(each, NodePlan) and each.acts):
        steps.insert(0, Step("The other nodes can be drained:", request.command(rest), "Drain the others"))
    data = [
        node_data(each.plan) | {"message": _cause(each, request.method)}
        if isinstance(each, Blocked)
        else node_data(each)
        for each in nodes
    ]
    return Reply(f"{trouble}, so nothing was changed.", blocks, steps, {"nodes": data}, "bad", blocked[0].failure)


def _cause(blocked: Blocked, named: Method | None) -> str:
    match blocked.cause:
        case "unread":
            return str(blocked.error)
        case "unknown fate":
            unknown = [job for job in blocked.plan.jobs if job.verdict == "unknown"]
            return f"The fate of {listing(job.job for job in unknown)} is unknown. {unknown[0].why}"
        case "runbook":
            return f"Runbook run {blocked.run} has closed it, and is going to reopen it."
    if blocked.others:
        return describe(blocked.others)
    if named and named in blocked.obstacles:
        return f"The {named} method is ruled out: {describe(*blocked.obstacles[named])}."
    return "No method is shown to be safe there now."


def _details(blocked: Blocked, named: Method | None) -> list[str]:
    if named in blocked.obstacles:
        return []
    methods = [method for method in blocked.obstacles if method != "empty"]
    alike = grouped(methods, blocked.obstacles.__getitem__)
    return [f"Not {listing(group, joint='or')}: {describe(*obstacles)}." for obstacles, group in alike.items()]


def _way_out(blocked: Sequence[Blocked], request: DrainRequest) -> Step:
    first = blocked[0]
    match first.cause:
        case "unread" | "unknown fate":
            return Step("Try again once that daemon answers, and accepts poolbot's token.")
        case "others' drain":
            return Step("Cancel the other drain:", ("undrain", first.plan.label))
        case "runbook":
            return Step("Cancelling the run leaves its closed nodes closed:", ("ops", "cancel", first.run))
        case "no backfill":
            plain = replace(request, backfill=False).command(fold(each.plan.label for each in blocked))
            return Step("To close it to short jobs too:", plain, "Without backfill")
        case "others' stop":
            return Step("Drain it once its startd is running again:", request.command(first.plan.label), "Try again")
    remedy = "Leave out --method" if request.method else "Install the cordon drop-in (cordon.conf)"
    evicting = replace(request, method="evict").command(fold(each.plan.label for each in blocked))
    return Step(f"{remedy}, or wait for those jobs to end. To evict them instead:", evicting)
